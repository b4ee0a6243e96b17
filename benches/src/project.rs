//! Generated projects, each with a home folder of its own.

use std::{fs, path::PathBuf};

use plugfold::{Builder, Env, Runtime};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::Result;

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Result<Self> {
        let project = Self(tempfile::tempdir()?);
        fs::create_dir_all(project.directory().join(".git"))?;
        project.models(0)?;
        Ok(project)
    }

    /// At scale 1: 100 plugins, 10 of them with a hook, a tool, 500 markdown files and 5,000 models.
    pub fn of_scale(scale: usize) -> Result<Self> {
        let project = Self::new()?;
        project.plugins(90 * scale)?;
        for index in 0..10 * scale {
            project.write(&format!("plugins/hook-{index}.ts"), include_str!("../scripts/headers.ts"))?;
        }
        project.write("plugins/messages.ts", include_str!("../scripts/messages.ts"))?;
        project.write("tools/echo.ts", include_str!("../scripts/echo.ts"))?;
        for index in 0..250 * scale {
            let text = format!(
                "---\ndescription: Number {index}\n---\n{}",
                "Read the change and say what is wrong.\n".repeat(25)
            );
            project.write(&format!("agents/a{index}.md"), &text)?;
            project.write(&format!("commands/c{index}.md"), &text)?;
        }
        project.models(100 * scale)?;
        Ok(project)
    }

    pub fn plugins(&self, count: usize) -> Result {
        (0..count).try_for_each(|index| self.plugin(index, 1))
    }

    pub fn plugin(&self, index: usize, steps: usize) -> Result {
        let source = include_str!("../scripts/agent.ts").replace("NAME", &format!("p{index}"));
        self.write(&format!("plugins/p{index:05}.ts"), &source.replace("STEPS = 1", &format!("STEPS = {steps}")))
    }

    fn models(&self, providers: usize) -> Result {
        let model = |index: usize| {
            let id = format!("model-{index}");
            let (cost, limit) = (json!({ "input": index, "output": 2 }), json!({ "context": 200_000, "output": 8000 }));
            let modalities = json!({ "input": ["text"], "output": ["text"] });
            (
                id.clone(),
                json!({ "id": id, "name": id, "release_date": "2026-01-01", "cost": cost, "limit": limit, "modalities": modalities }),
            )
        };
        let provider = |index| {
            let (id, models) = (format!("provider-{index}"), (0..50).map(model).collect::<Map<_, _>>());
            (
                id.clone(),
                json!({ "id": id, "name": id, "env": ["KEY"], "npm": "@ai-sdk/openai-compatible", "models": models }),
            )
        };
        Ok(fs::write(
            self.0.path().join("models.json"),
            Value::Object((0..providers).map(provider).collect()).to_string(),
        )?)
    }

    /// Writes a file under `.opencode`.
    pub fn write(&self, name: &str, text: &str) -> Result {
        let path = self.directory().join(".opencode").join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, text)?)
    }

    pub fn directory(&self) -> PathBuf {
        self.0.path().join("project")
    }

    pub fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    /// This process's variables, without any that would lead to the user's own config.
    pub fn env(&self) -> Env {
        let inherited =
            std::env::vars().filter(|(name, _)| !name.starts_with("XDG_") && !name.starts_with("OPENCODE_"));
        let paths = [("HOME", "home"), ("XDG_CACHE_HOME", "cache"), ("OPENCODE_MODELS_PATH", "models.json")];
        let paths = paths.map(|(name, path)| (name.to_owned(), self.0.path().join(path).display().to_string()));
        let npmrc = std::env::home_dir()
            .map(|home| ("npm_config_userconfig".into(), home.join(".npmrc").display().to_string()));
        npmrc.into_iter().chain(inherited).chain(paths).chain([("KEY".into(), "key".into())]).collect()
    }

    pub fn builder(&self) -> Builder {
        Runtime::builder(self.directory()).env(self.env())
    }

    /// Opens it. A project with a problem would time the wrong thing, so that is an error.
    pub async fn open(&self) -> Result<Runtime> {
        let runtime = self.builder().open().await?;
        runtime.problems().into_iter().next().map_or(Ok(runtime), |problem| Err(problem.into()))
    }
}

/// The output of `experimental.chat.messages.transform`, with about this many megabytes of JSON.
pub fn messages(megabytes: usize) -> Value {
    let message = |index: usize| {
        let info =
            json!({ "id": format!("msg_{index}"), "sessionID": "ses_1", "role": "user", "time": { "created": index } });
        let part =
            json!({ "id": format!("prt_{index}"), "type": "text", "text": "A line of a long talk.\n".repeat(36) });
        json!({ "info": info, "parts": [part] })
    };
    json!({ "messages": (0..1000 * megabytes).map(message).collect::<Vec<_>>() })
}
