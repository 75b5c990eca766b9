//! Storyboards: reading one, and looking at its steps.

mod accounts;
mod expand;
mod index;
mod lint;
pub(crate) mod model;
pub(crate) mod yaml;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use serde_saphyr::Spanned;

pub(crate) use self::accounts::seeds_own_account;
use self::index::Index;
use self::lint::Lint;
use self::model::{File, Object, Phase, StepSpec};
use super::bundle::{Bundle, Release};
use super::check::Kind;
use super::probe::Probe;
use super::report::{Place, cause};
use crate::{Error, Result};

/// The id of the phase that seeds a storyboard's fixtures.
pub(crate) const SEEDING_PHASE: &str = "__controller_seeding__";

/// How closely a storyboard's text is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// As it is written: no request is altered, and every condition and contract applies.
    /// The default for files and for the built-in storyboards.
    Literal,
    /// With the official runner's conventions, on which the official storyboards depend: requests
    /// are completed from earlier answers and use one test account. The default for official bundles.
    Official,
}

/// A scripted conversation with an agent, and what must hold in it. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Storyboard {
    pub(crate) file: Arc<File>,
    source: Arc<Source>,
    pub(crate) release: Arc<Release>,
    pub(crate) reading: Reading,
    /// The scenarios that it requires and its bundle lacks.
    pub(crate) missing_scenarios: Vec<String>,
}

#[derive(Debug)]
struct Source {
    name: String,
    text: String,
    index: Index,
    kit: OnceLock<Result<Value, String>>,
}

/// One step of a [`Storyboard`].
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    pub(crate) story: &'a Storyboard,
    pub(crate) phase: &'a Phase,
    pub(crate) spec: &'a StepSpec,
    pub(crate) line: usize,
}

pub(crate) fn line_of<T>(item: &Spanned<T>) -> usize {
    usize::try_from(item.referenced.line()).unwrap_or(usize::MAX)
}

impl Storyboard {
    /// Reads YAML text, to be judged by this SDK's schemas. `name` labels its lines in messages.
    ///
    /// # Errors
    /// The first mistake in the text, with its line.
    pub fn parse(name: &str, text: &str) -> Result<Storyboard> {
        Storyboard::load(name, text.to_owned(), &Arc::new(Release::pinned()), Reading::Literal)
    }

    /// Reads a YAML file, to be judged by this SDK's schemas. For others, see [`Bundle::file`].
    ///
    /// # Errors
    /// The file cannot be read, or holds a mistake.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Storyboard> {
        Bundle::builtin().file(path)
    }

    pub(crate) fn load(
        name: &str,
        text: String,
        release: &Arc<Release>,
        reading: Reading,
    ) -> Result<Storyboard> {
        let placed = |(line, cause)| Error::config(format!("{name}:{line}: {cause}"));
        let mut file: File = yaml::parse(name, &text)?;
        Lint { text: &text, slips: reading == Reading::Literal }.file(&file).map_err(placed)?;
        expand::signing_vectors(&mut file, release)?;
        expand::seeding(&mut file).map_err(placed)?;
        let index = Index::new(&file, &text);
        let source = Arc::new(Source { name: name.to_owned(), text, index, kit: OnceLock::new() });
        Ok(Storyboard {
            file: Arc::new(file),
            source,
            release: release.clone(),
            reading,
            missing_scenarios: Vec::new(),
        })
    }

    /// The same storyboard under another reading.
    #[must_use]
    pub fn reading(self, reading: Reading) -> Storyboard {
        Storyboard { reading, ..self }
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.file.id
    }

    /// Its title, or else its id.
    pub fn title(&self) -> &str {
        or(&self.file.title, self.id())
    }

    /// What it tests, in its author's words.
    pub fn summary(&self) -> &str {
        self.file.summary.trim()
    }

    /// The track that its results are grouped in.
    pub fn track(&self) -> Option<&str> {
        self.file.track.as_deref()
    }

    /// Its steps in the order they run, starting with those that seed its fixtures.
    pub fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        self.file.phases.iter().flat_map(|phase| self.steps_of(phase))
    }

    pub(crate) fn steps_of<'a>(&'a self, phase: &'a Phase) -> impl Iterator<Item = Step<'a>> {
        phase.steps.iter().map(move |step| Step {
            story: self,
            phase,
            spec: &step.value,
            line: line_of(step),
        })
    }

    /// The step with this id.
    ///
    /// # Errors
    /// There is none; the message lists those there are.
    pub fn step(&self, id: &str) -> Result<Step<'_>> {
        self.steps().find(|step| step.id() == id).ok_or_else(|| {
            let ids: Vec<_> = self.steps().map(|step| step.id()).collect();
            Error::config(format!("`{}` has no step `{id}`; it has {}", self.id(), ids.join(", ")))
        })
    }

    /// The check kinds that this runner does not know, and the tasks that are neither a tool of
    /// the specification nor one that the runner performs, each with its line.
    pub fn unsupported(&self) -> Vec<(usize, &str)> {
        let mut unknown = Vec::new();
        for step in self.steps() {
            let task = step.task();
            let known = task.is_empty()
                || task.starts_with('$')
                || step.spec.unlisted
                || crate::types::tool(task).is_some();
            if !known && Probe::named(task).is_none() {
                unknown.push((step.line, task));
            }
            let checks = step.spec.validations.iter();
            let checks = checks.filter(|check| Kind::named(&check.value.check).is_none());
            unknown.extend(checks.map(|check| (line_of(check), check.value.check.as_str())));
        }
        unknown
    }

    /// The path of its file, or the name given to its text.
    pub fn source(&self) -> &str {
        &self.source.name
    }

    pub(crate) fn is_official(&self) -> bool {
        self.reading == Reading::Official
    }

    /// Whether it has the official reading of a released 3.2 bundle, which keeps to what a storyboard says. A file
    /// with an account of its own is written for such a bundle, wherever it lies.
    pub(crate) fn has_released_reading(&self) -> bool {
        self.is_official() && (self.release.isolates_accounts || self.index().own_account.is_some())
    }

    /// Whether it has the official reading of the bundles before those, which ignores some of what a storyboard says.
    pub(crate) fn has_earlier_reading(&self) -> bool {
        self.is_official() && !self.has_released_reading()
    }

    pub(crate) fn index(&self) -> &Index {
        &self.source.index
    }

    pub(crate) fn place(&self, line: usize) -> Place {
        let start = self.index().line_starts.get(line.saturating_sub(1));
        let text =
            start.and_then(|start| self.source.text[*start..].lines().next()).unwrap_or_default();
        Place {
            file: self.source.name.clone(),
            line,
            text: text.trim().chars().take(200).collect(),
        }
    }

    /// The test kit that it names, from its bundle or from beside its file.
    pub(crate) fn own_test_kit(&self) -> Result<&Value> {
        let kit =
            self.source.kit.get_or_init(|| self.read_test_kit().map_err(|error| cause(&error)));
        kit.as_ref().map_err(Error::config)
    }

    fn read_test_kit(&self) -> Result<Value> {
        let Some(name) = &self.file.prerequisites.test_kit else { return Ok(Value::Null) };
        let folders = Path::new(self.source()).ancestors().skip(1).take(3);
        let mut near = folders.map(|folder| super::bundle::inside(folder, name));
        match near.find_map(|path| path.filter(|path| path.is_file())) {
            Some(path) => yaml::read(&path),
            None => Ok(self.release.data(name).unwrap_or_default()),
        }
    }
}

fn or<'a>(text: &'a str, otherwise: &'a str) -> &'a str {
    if text.is_empty() { otherwise } else { text }
}

impl<'a> Step<'a> {
    /// Its id, which no other step of the storyboard has.
    pub fn id(&self) -> &'a str {
        &self.spec.id
    }

    /// Its title, or else its id.
    pub fn title(&self) -> &'a str {
        or(&self.spec.title, self.id())
    }

    /// The tool that it calls, or the task that the runner performs for it.
    pub fn task(&self) -> &'a str {
        &self.spec.task
    }

    /// The id of its phase.
    pub fn phase_id(&self) -> &'a str {
        &self.phase.id.value
    }

    /// The title of its phase, or else that phase's id.
    pub fn phase_title(&self) -> &'a str {
        or(&self.phase.title, self.phase_id())
    }

    /// Its request as written, before substitution.
    pub fn request(&self) -> Option<&'a Object> {
        self.spec.sample_request.as_ref()
    }

    /// The kind and description of each of its checks.
    pub fn checks(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.spec.validations.iter().map(|check| (&*check.value.check, &*check.value.description))
    }

    /// The step that follows it.
    pub fn next(&self) -> Option<Step<'a>> {
        self.story.steps().skip_while(|step| step.id() != self.id()).nth(1)
    }

    /// The flag that it raises by passing.
    pub(crate) fn flag(&self) -> Option<&'a str> {
        let of_phase = self.phase.branch_set.as_ref().filter(|_| self.spec.contributes);
        self.spec.contributes_to.as_deref().or(of_phase.map(|set| set.id.as_str()))
    }
}
