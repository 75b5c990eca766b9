//! `creative-template`: a studio that renders a template into an ad tag, over two polls.

use serde_json::{Value, json};

use super::ad_tags::expand;
use crate::mock::answer::{Outcome, ensure, ok};
use crate::mock::call::{Call, Hidden, Receipt};
use crate::mock::js::{self, Members};
use crate::mock::required::{need_choice, need_text};
use crate::mock::route::{Dialect, NamedBy, Platform, Tenancy};
use crate::mock::state::new_id;

pub(in crate::mock) static PLATFORM: Platform = Platform {
    name: "creative-template",
    fixture: include_str!("../fixtures/creative-template.json"),
    tenancy: Tenancy {
        kind: "workspace",
        id: "workspace_id",
        domain: "adcp_advertiser",
        named_by: NamedBy::Path("/v3/workspaces/"),
    },
    dialect: Dialect::TRACED,
    counted: &["render"],
    folders: &[],
    open: &[],
    routes: &[
        ("GET /v3/workspaces/{ws}/templates", templates),
        ("GET /v3/workspaces/{ws}/templates/{id}", |call| ok(template(call, call.id)?.clone())),
        ("POST /v3/workspaces/{ws}/renders", |call| call.once(start_render)),
        ("GET /v3/workspaces/{ws}/renders/{id}", poll_render),
    ],
};

fn template<'a>(call: &Call<'a>, id: &str) -> Outcome<&'a Value> {
    call.visible("template", id, Hidden(404, "not_visible"))
}

fn templates(call: &mut Call) -> Outcome {
    let wanted = call.filter(&["channel"]);
    let found = call.catalog("template").into_iter().filter(|template| wanted(template)).cloned();
    ok(json!({ "templates": found.collect::<Value>() }))
}

fn start_render(call: &mut Call, body: &Value) -> Outcome {
    let id = need_text(body, "template_id")?;
    ensure(body["inputs"].is_array(), "Send inputs as an array.")?;
    let mode = need_choice(body, "mode", &["preview", "build"], "invalid_request")?;
    template(call, id)?;
    let now = js::stamp(0);
    let render = json!({
        "render_id": new_id("rnd", 16),
        "status": "queued",
        "template_id": id,
        "mode": mode,
        "created_at": now,
        "updated_at": now,
    });
    let receipt = Receipt::new("render", body, &body.pick(&["template_id", "inputs", "mode"]));
    let answer = call.create(receipt, render)?;
    Ok(if answer.created { answer.status(202) } else { answer })
}

/// Each poll moves a render on: `queued`, `running`, `complete`.
fn poll_render(call: &mut Call) -> Outcome {
    let before = call.owned("render", call.id, Hidden(404, "not_in_workspace"))?.shown.clone();
    let output = output(call, template(call, before.word("template_id"))?);
    let render = call.record("render", call.id)?;
    match before.word("status") {
        "queued" => render.update("status", "running"),
        "running" => {
            render.update("status", "complete");
            render.update("output", output);
        }
        _ => {}
    }
    ok(render.shown.clone())
}

/// Fills in the fixture's recipe for the template's kind of output.
fn output(call: &Call, template: &Value) -> Value {
    let recipe = &call.fixture["outputs"][template.word("output_kind")];
    let preview = format!("https://mock-creative-template.example/preview/{}", call.id);
    let macros = json!({
        "render_id": call.id,
        "preview_url": preview,
        "name": template["name"],
        "width": template["dimensions"]["width"],
        "height": template["dimensions"]["height"],
    });
    json!({
        recipe.word("member"): expand(recipe.word("text"), &macros),
        "preview_url": preview,
        "assets": [recipe["asset"]],
    })
}
