//! Patterns such as `sales/*/*.csv`, matched one name at a time on the way down.

use std::borrow::Cow;

use fileset_values::printable;

use crate::Error;

enum Step {
    /// A name with no wildcard, or one that cannot be parsed, has no pattern.
    Name { text: String, pattern: Option<glob::Pattern> },
    /// `**`: any number of folders.
    Folders,
}

pub(super) struct Pattern(Vec<Step>);

/// How far the names so far have matched: the steps that the next one may take.
#[derive(Clone)]
pub(super) struct Progress<'a> {
    steps: &'a [Step],
    next: Vec<usize>,
}

impl Pattern {
    /// With no parts, it matches the place where it starts.
    pub(super) fn new<'a>(parts: impl Iterator<Item = Cow<'a, str>>) -> Result<Self, Error> {
        let step = |text: Cow<'_, str>| match glob::Pattern::new(&text) {
            _ if text == "**" => Ok(Step::Folders),
            Err(error) if text.contains('*') => Err(Error::Usage(format!(
                "\"{}\" is not a pattern: {}",
                printable(&text),
                error.msg
            ))),
            pattern => Ok(Step::Name { text: text.into_owned(), pattern: pattern.ok() }),
        };
        parts.map(step).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn start(&self) -> Progress<'_> {
        Progress::at(&self.0, vec![0])
    }
}

impl<'a> Progress<'a> {
    fn at(steps: &'a [Step], mut next: Vec<usize>) -> Self {
        for (index, step) in steps.iter().enumerate() {
            if matches!(step, Step::Folders) && next.contains(&index) {
                next.push(index + 1);
            }
        }
        next.sort_unstable();
        next.dedup();
        Self { steps, next }
    }

    /// Whether the whole pattern has matched, so that all below belongs to the table.
    pub(super) fn is_complete(&self) -> bool {
        self.next.last() == Some(&self.steps.len())
    }

    /// `None` if nothing at or below `name` can match. A name that `is_hidden` is matched only by a
    /// step that spells its first character.
    pub(super) fn after(&self, name: &str, is_hidden: bool) -> Option<Self> {
        if self.is_complete() {
            return (!is_hidden).then(|| self.clone());
        }
        let take = |&index: &usize| match &self.steps[index] {
            Step::Folders => (!is_hidden).then_some(index),
            Step::Name { text, pattern } => {
                let is_spelled = name.starts_with(['_', '.']) && text.starts_with(&name[..1]);
                let fits = pattern.as_ref().is_some_and(|pattern| pattern.matches(name));
                (text == name || fits && (!is_hidden || is_spelled)).then_some(index + 1)
            }
        };
        let next: Vec<_> = self.next.iter().filter_map(take).collect();
        (!next.is_empty()).then(|| Self::at(self.steps, next))
    }
}
