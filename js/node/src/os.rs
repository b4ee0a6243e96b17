//! Facts about the machine, for `node:os`.

use if_addrs::{IfAddr, Interface};
use nix::{
    sys::utsname::uname,
    unistd::{User, getgid, getuid},
};
use plugfold_sandbox::{Ops, Serde, world};
use rquickjs::{Ctx, Result};
use serde_json::{Value, json};

use crate::system::OrThrow;

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.sync("uname", names)?;
    ops.sync("user", user)?;
    ops.sync("parallelism", || std::thread::available_parallelism().map_or(1, usize::from))?;
    ops.sync("cpus", cpus)?;
    ops.sync("memory", memory)?;
    ops.sync("loadavg", loadavg)?;
    ops.sync("uptime", uptime)?;
    ops.sync("addresses", |ctx: Ctx<'_>| {
        if_addrs::get_if_addrs().map(|all| Serde(all.iter().map(address).collect::<Vec<_>>())).or_throw(&ctx)
    })
}

/// The first `name: value` line of a file under `/proc`, on systems that have one.
pub(crate) fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = std::fs::read_to_string(format!("/proc/{file}")).ok()?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned())
}

fn names(ctx: Ctx<'_>) -> Result<Serde<Value>> {
    let names = uname().or_throw(&ctx)?;
    Ok(Serde(json!({
        "type": names.sysname().to_string_lossy(),
        "hostname": names.nodename().to_string_lossy(),
        "release": names.release().to_string_lossy(),
        "version": names.version().to_string_lossy(),
        "machine": names.machine().to_string_lossy(),
    })))
}

/// A container's user is often missing from the user database.
fn user(ctx: Ctx<'_>) -> Serde<Value> {
    let env = &world(&ctx).env;
    let (name, home, shell) = match User::from_uid(getuid()).ok().flatten() {
        Some(user) => (user.name, user.dir.display().to_string(), user.shell.display().to_string()),
        None => ["USER", "HOME", "SHELL"].map(|name| env.get(name).unwrap_or_default()).into(),
    };
    let (uid, gid) = (getuid().as_raw(), getgid().as_raw());
    Serde(json!({ "uid": uid, "gid": gid, "username": name, "homedir": home, "shell": shell }))
}

fn sysconf(name: libc::c_int) -> f64 {
    // SAFETY: the call takes and returns plain numbers.
    unsafe { libc::sysconf(name) as f64 }
}

fn cpus() -> Serde<Vec<Value>> {
    let model = proc_field("cpuinfo", "model name").unwrap_or_else(|| "unknown".to_owned());
    let speed = proc_field("cpuinfo", "cpu MHz").and_then(|text| text.parse::<f64>().ok()).unwrap_or(0.0);
    let mut cpus = vec![json!({ "model": model, "speed": speed as u32 }); sysconf(libc::_SC_NPROCESSORS_ONLN) as usize];
    // The first line has the sums, and each of the next has the ticks of one processor.
    let stat = std::fs::read_to_string("/proc/stat").unwrap_or_default();
    let millis = |ticks: &str| Some(ticks.parse::<f64>().ok()? * 1e3 / sysconf(libc::_SC_CLK_TCK));
    for (cpu, line) in cpus.iter_mut().zip(stat.lines().skip(1)) {
        if let [user, nice, sys, idle, _, irq, ..] = *Vec::from_iter(line.split(' ').filter_map(millis)) {
            cpu["times"] = json!({ "user": user, "nice": nice, "sys": sys, "idle": idle, "irq": irq });
        }
    }
    Serde(cpus)
}

fn memory() -> Vec<Option<f64>> {
    let available = proc_field("meminfo", "MemAvailable").and_then(|text| text.trim_end_matches(" kB").parse().ok());
    vec![Some(sysconf(libc::_SC_PHYS_PAGES) * sysconf(libc::_SC_PAGESIZE)), available.map(|kib: f64| kib * 1024.0)]
}

fn loadavg() -> Vec<f64> {
    let mut loads = vec![0.0; 3];
    // SAFETY: the vector has room for the three values asked for.
    unsafe { libc::getloadavg(loads.as_mut_ptr(), 3) };
    loads
}

fn uptime() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live structure of the right type.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as f64
}

fn address(interface: &Interface) -> Value {
    let (family, netmask, prefix) = match &interface.addr {
        IfAddr::V4(address) => ("IPv4", address.netmask.to_string(), address.prefixlen),
        IfAddr::V6(address) => ("IPv6", address.netmask.to_string(), address.prefixlen),
    };
    let mac = std::fs::read_to_string(format!("/sys/class/net/{}/address", interface.name));
    json!({
        "name": interface.name,
        "address": interface.ip(),
        "netmask": netmask,
        "family": family,
        "mac": mac.as_deref().map_or("00:00:00:00:00:00", str::trim),
        "internal": interface.is_loopback(),
        "cidr": format!("{}/{prefix}", interface.ip()),
    })
}
