//! Ad tags: a snippet with its `{macros}` filled in, as JSON for an adapter or as a page.

use serde_json::{Value, json};

use crate::mock::answer::{Answer, Outcome, ok};
use crate::mock::call::Call;
use crate::mock::js::{self, Members, encode_component};

/// Replaces each `{name}` that is in `macros` with its value, escaped. Other braces stay.
pub(super) fn expand(snippet: &str, macros: &Value) -> String {
    let mut pieces = snippet.split('{');
    let mut tag = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| Some((macros.get(name)?, rest)));
        match known {
            Some((Value::String(text), rest)) => tag.extend([&escape(text), rest]),
            Some((number, rest)) => tag.extend([&js::stringify(number), rest]),
            None => tag.extend(["{", piece]),
        }
    }
    tag
}

fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities.iter().fold(text.to_owned(), |text, (special, entity)| text.replace(*special, entity))
}

/// A creative's own snippet, or else its format's, for one serving context.
fn tag(call: &Call, creative: &Value, context: &Value) -> String {
    let format = call.anyones("format", creative.word("format_id")).unwrap_or(&Value::Null);
    let pixel =
        format!("https://imp.example/i?cr={}", encode_component(creative.word("creative_id")));
    let click = context.text("click_url").or(creative.text("click_url"));
    let macros = json!({
        "click_url": click.unwrap_or(call.fixture.word("default_click_url")),
        "asset_url": context.text("asset_url").unwrap_or(call.fixture.word("default_asset_url")),
        "impression_pixel": context.text("impression_pixel").unwrap_or(&pixel),
        "cb": context.text("cb").map_or_else(|| js::now().to_string(), str::to_owned),
        "advertiser_id": creative["advertiser_id"],
        "creative_id": creative["creative_id"],
        "width": format.amount("width"),
        "height": format.amount("height"),
        "duration_seconds": format.amount("duration_seconds"),
    });
    let standard = call.fixture["snippets"].word(format.word("snippet"));
    expand(creative.text("snippet").unwrap_or(standard), &macros)
}

pub(super) fn render(call: &mut Call) -> Outcome {
    let mut context = call.body()?["context"].as_object().cloned().unwrap_or_default();
    context.sort_keys();
    let context = js::indices_first(Value::Object(context));
    let creative = call.record("creative", call.id)?.shown.clone();
    let (id, query) = (encode_component(call.id), encode_component(&js::stringify(&context)));
    let url = format!("{}/serve/{id}?ctx={query}", call.origin);
    ok(json!({
        "creative_id": call.id,
        "format_id": creative["format_id"],
        "tag_html": tag(call, &creative, &context),
        "tag_url": url,
        "preview_url": url,
    }))
}

/// The page at a `tag_url`. It needs no credential, as a browser has none.
pub(super) fn serve(call: &mut Call) -> Outcome {
    let creative = call.state.table("creative").get(call.id).map(|record| record.shown.clone());
    let creative = creative
        .ok_or_else(|| Answer::page(404, "<!doctype html><title>Not found</title>".into()))?;
    let context = call.query("ctx").and_then(|text| serde_json::from_str(&text).ok());
    let tag = tag(call, &creative, &context.unwrap_or_default());
    let head = format!(r#"<meta charset="utf-8"><title>{}</title>"#, escape(creative.word("name")));
    let marked =
        expand(r#"data-creative-id="{creative_id}" data-format-id="{format_id}""#, &creative);
    let body = format!("<body style=\"margin:0\" {marked}>\n{tag}\n</body>");
    Ok(Answer::page(200, format!("<!doctype html>\n<html><head>{head}</head>{body}</html>")))
}
