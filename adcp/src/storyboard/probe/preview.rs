//! `expect_substitution_safe`: catalog values reach a preview's URLs percent-encoded.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::storyboard::format::model::CatalogBinding;
use crate::storyboard::report::Outcome;
use crate::storyboard::report::SkipReason::PrerequisiteFailed;
use crate::storyboard::run::agent::Seen;
use crate::storyboard::run::{Flow, Turn};
use crate::storyboard::value::items;

/// All but RFC 3986's unreserved characters.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

impl Turn<'_> {
    pub(super) async fn inspect_preview(&mut self) -> Flow<Seen> {
        let spec = self.step.spec;
        let before = self
            .step
            .story
            .index()
            .previews
            .get(self.step.id())
            .and_then(|before| self.context.run.steps.get(before));
        let before = before
            .filter(|trace| trace.passed)
            .ok_or_else(|| PrerequisiteFailed.because("the step before did not pass"))?;
        let pointer = spec.source_path.as_deref().unwrap_or_default();
        let source = before.answer.pointer(pointer).and_then(Value::as_str);
        let source = source.ok_or_else(|| {
            format!("preview_source_unavailable: the answer before has no text at {pointer}")
        })?;
        let page = match spec.source.as_deref() {
            Some("url_fetch") => {
                let fetched = self
                    .fetch(source, false)
                    .await
                    .map_err(|why| format!("preview_url_unusable: {why}"))?;
                fetched
                    .data
                    .as_str()
                    .filter(|_| fetched.ok)
                    .ok_or("preview_url_unusable: it gave no page")?
                    .to_owned()
            }
            _ => source.to_owned(),
        };
        let page = page.replace("&amp;", "&");
        let template =
            spec.macro_template.as_deref().ok_or("this task needs a `macro_template`")?;
        let start = &template[..template.find('{').unwrap_or(template.len())];
        // What follows the template's start, up to the end of the attribute that holds it.
        let found = page.match_indices(start).take(1000).filter(|_| !start.is_empty());
        let urls: Vec<_> =
            found.filter_map(|(at, _)| page[at..].split(['"', '\'', '<', '>']).next()).collect();
        let mut safe = Vec::new();
        for binding in &spec.catalog_bindings {
            let encoded = self.encoded(binding)?;
            let before_macro = template.split(&binding.name).next().unwrap_or(start);
            let lead = before_macro.rsplit('}').next().unwrap_or_default();
            let piece = format!("{lead}{encoded}");
            let is_in = |url: &str| {
                url.split_once(&piece).is_some_and(|(_, rest)| {
                    rest.is_empty() || rest.starts_with(['&', '/', '?', '#'])
                })
            };
            let own: Vec<_> = urls.iter().copied().filter(|url| is_in(url)).collect();
            if spec.require_every_binding_observed != Some(false) {
                self.expect(
                    "The value is in the preview, encoded",
                    Outcome::of(!own.is_empty(), piece, json!(urls)),
                );
            }
            safe.extend(own);
        }
        let is_clean = |url: &&&str| {
            url.is_ascii()
                && !url.contains(|c: char| c.is_ascii_control() || " {}".contains(c))
                && url.matches('&').count() <= template.matches('&').count()
        };
        let broken: Vec<_> = urls.iter().filter(|url| !is_clean(url)).collect();
        self.expect(
            "No value breaks out of its place",
            Outcome::of(broken.is_empty() && !safe.is_empty(), template, json!(urls)),
        );
        Ok(Seen::found(json!({ "urls": urls })))
    }

    fn encoded(&self, binding: &CatalogBinding) -> Flow<String> {
        if let Some(encoded) = &binding.expected_encoded {
            return Ok(encoded.clone());
        }
        if let Some(raw) = &binding.raw_value {
            return Ok(utf8_percent_encode(raw, ENCODED).to_string());
        }
        // A vector shows the encoded value in a template of its own.
        let vectors =
            self.step.story.release.data("test-vectors/catalog-macro-substitution.json")?;
        let vector = items(&vectors["vectors"])
            .iter()
            .find(|vector| vector["name"].as_str() == binding.vector_name.as_deref());
        let encoded = vector.and_then(|vector| {
            let (before, after) =
                vector["template"].as_str()?.split_once(vector["macro"].as_str()?)?;
            let shown = vector["expected"]
                .as_str()?
                .strip_prefix(before)
                .and_then(|rest| rest.strip_suffix(after));
            shown
                .map(str::to_owned)
                .or(Some(utf8_percent_encode(vector["value"].as_str()?, ENCODED).to_string()))
        });
        Ok(encoded.ok_or_else(|| format!("there is no vector {:?}", binding.vector_name))?)
    }
}
