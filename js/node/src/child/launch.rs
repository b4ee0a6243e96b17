//! Starting a process, and ending it and its descendants with the sandbox.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use nix::errno::Errno;
use parking_lot::Mutex;
use plugfold_sandbox::{state, world};
use rquickjs::Ctx;
use serde::Deserialize;
use tokio::process::{Child, Command};

use crate::{fs::descriptor, process::send_signal};

#[derive(Deserialize)]
pub(super) struct Request {
    file: String,
    args: Vec<String>,
    argv0: Option<String>,
    cwd: Option<String>,
    /// The variables that plugins share, if missing.
    env: Option<BTreeMap<String, String>>,
    stdio: [Channel; 3],
    #[serde(default)]
    detached: bool,
    uid: Option<u32>,
    gid: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Channel {
    Pipe,
    Ignore,
    #[serde(untagged)]
    Descriptor(i32),
}

pub(super) fn launch(ctx: &Ctx<'_>, request: &Request) -> io::Result<(Child, Group)> {
    let folder = world(ctx).cwd().join(request.cwd.as_deref().unwrap_or_default());
    let shared = world(ctx).env.vars();
    let search = request.env.as_ref().and_then(|env| env.get("PATH")).or_else(|| shared.get("PATH"));
    // Found here, since `Command` would fall back from `posix_spawn` to `fork` in order to search.
    let program = match request.file.contains('/') {
        true => folder.join(&request.file),
        false => {
            find_program(&request.file, search.map_or("/usr/bin:/bin", |path| path), &folder).ok_or(Errno::ENOENT)?
        }
    };

    let mut command = Command::new(program);
    command.arg0(request.argv0.as_ref().unwrap_or(&request.file)).args(&request.args).current_dir(folder).env_clear();
    match &request.env {
        Some(env) => command.envs(env),
        None => command.envs(shared.iter()),
    };
    let [input, output, errors] = request.stdio.each_ref().map(|channel| channel.open(ctx));
    command.stdin(input?).stdout(output?).stderr(errors?);
    if let Some(uid) = request.uid {
        command.uid(uid);
    }
    if let Some(gid) = request.gid {
        command.gid(gid);
    }
    if request.detached {
        // SAFETY: `setsid` is safe to call between fork and exec.
        unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    } else {
        command.process_group(0);
    }

    let child = command.spawn()?;
    let group = Group(Arc::new((child.id().ok_or(Errno::ECHILD)? as i32, AtomicBool::new(false))));
    if !request.detached {
        let groups = state::<Groups>(ctx);
        let mut groups = groups.0.lock();
        groups.retain(Group::is_alive);
        groups.push(group.clone());
    }
    Ok((child, group))
}

pub(super) fn find_program(name: &str, search: &str, cwd: &Path) -> Option<PathBuf> {
    let folders = std::env::join_paths(std::env::split_paths(search).map(|folder| cwd.join(folder))).ok()?;
    which::which_in(name, Some(folders), cwd).ok()
}

impl Channel {
    fn open(&self, ctx: &Ctx<'_>) -> io::Result<Stdio> {
        Ok(match self {
            Self::Pipe => Stdio::piped(),
            Self::Ignore => Stdio::null(),
            Self::Descriptor(fd) => descriptor(ctx, *fd).ok_or(Errno::EBADF)?.try_clone()?.into(),
        })
    }
}

/// A child and its descendants: the id that they share, and whether the child itself has been reaped.
#[derive(Clone)]
pub(super) struct Group(Arc<(i32, AtomicBool)>);

impl Group {
    pub(super) fn pid(&self) -> i32 {
        self.0.0
    }

    pub(super) fn leader_ended(&self) {
        self.0.1.store(true, Relaxed);
    }

    pub(super) fn kill(&self) {
        if self.is_alive() {
            let _ = send_signal(-self.pid(), libc::SIGKILL);
        }
    }

    /// An id is not reused while its group has members. So once the leader is gone, a process with
    /// the leader's id shows that the group is somebody else's.
    fn is_alive(&self) -> bool {
        let exists = |pid| send_signal(pid, 0).is_ok();
        exists(-self.pid()) && !(self.0.1.load(Relaxed) && exists(self.pid()))
    }
}

#[derive(Default)]
struct Groups(Mutex<Vec<Group>>);

impl Drop for Groups {
    fn drop(&mut self) {
        self.0.get_mut().iter().for_each(Group::kill);
    }
}
