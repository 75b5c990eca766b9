//! `list_creative_formats`: filters, pages and seeded formats.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::Result;
use crate::controller::{Refusal, text};
use crate::server::Call;
use crate::server::rules::sales::formats::{options, same_id};
use crate::server::rules::sales::{Fixtures, catalog};
use crate::server::rules::seeding::{Seeds, conforms, fixture};
use crate::server::rules::values::{Object, typed};
use crate::server::rules::{Flow, Next};
use crate::services::paging::Pager;
use crate::types::json::Node;
use crate::types::tools::ListCreativeFormats;
use crate::types::{
    ListCreativeFormatsRequest, ListCreativeFormatsResponse, Product, Shared, Tool, Wire,
};

const SEEDED: &str = "seeded_format";

/// Where the protocol's standard formats are defined.
const STANDARD_FORMATS: &str = "https://creative.adcontextprotocol.org/";

/// The `agent_url` for a fixture's format that names none: that of the agent's own formats.
pub(crate) async fn format_agent(call: Call<'_>) -> Result<String> {
    let formats = if call.engine.registry.handles(ListCreativeFormats::INFO) {
        call.adapter::<ListCreativeFormats>(ListCreativeFormatsRequest::new())
            .await?
            .done()?
            .formats
    } else if catalog::is_complete(call) {
        of_products(call).await?.formats
    } else {
        Vec::new()
    };
    Ok(formats
        .first()
        .map_or(STANDARD_FORMATS, |format| format.format_id.agent_url.as_str())
        .to_owned())
}

/// The list of a seller with no handler for it: the legacy formats that its products name.
pub(super) async fn of_products(call: Call<'_>) -> Result<ListCreativeFormatsResponse> {
    let (mut formats, mut known) = (Vec::new(), HashSet::new());
    let take = |products: Vec<Shared<Product>>| {
        let described = products.iter().flat_map(|product| legacy(&product.to_value()));
        formats.extend(described.filter(|format| known.insert(format["format_id"].to_string())));
        true
    };
    catalog::read_wholesale(call, take).await?;
    typed(&json!({ "formats": formats }))
}

/// Each of a product's legacy formats, described by the option that refers to it.
fn legacy(product: &Value) -> Vec<Value> {
    let asset = |slot: &Value| {
        let mut asset = json!({
            "item_type": "individual",
            "asset_id": slot["asset_group_id"],
            "asset_type": slot["asset_type"],
            "required": slot["required"] == true,
        });
        match slot.word("asset_type") {
            "pixel_tracker" => asset.patch(
                &json!({ "asset_type": "url", "requirements": { "role": "impression_tracker" } }),
            ),
            "image" | "video" | "audio" | "text" | "markdown" | "url" | "html" | "css"
            | "javascript" | "vast" | "daast" => {}
            _ => return None,
        }
        Some(asset)
    };
    let describe = |option: &Value, id: &Value| {
        let (params, name) =
            (&option["params"], option["display_name"].as_str().unwrap_or(id.word("id")));
        let assets: Vec<Value> = params.list("slots").iter().filter_map(asset).collect();
        let size = params.only(&["width", "height"]);
        let renders = (size.entries().count() == 2)
            .then(|| json!([{ "role": "primary", "dimensions": size }]));
        let mut format = json!({ "format_id": id, "name": name, "assets": assets });
        format.set("renders", renders);
        format
    };
    let each = |option: &Value| {
        option.list("v1_format_ref").iter().map(|id| describe(option, id)).collect::<Vec<_>>()
    };
    options(product).iter().flat_map(each).collect()
}

pub(super) async fn seed_creative_format(
    params: Node<'_>,
    call: Call<'_>,
) -> Result<Value, Refusal> {
    let (id, given, seeds) =
        (text(params, "format_id")?, fixture(params)?, Seeds::of(call, "format"));
    let again = seeds.repeats(id, &given).await?;
    let mut format = json!({ "format_id": { "agent_url": format_agent(call).await?, "id": id } });
    format.fill(&given);
    format.fill(&json!({ "name": id }));
    conforms(&format, "core/format.json")?;
    call.overlay(SEEDED).ok_or_else(|| Refusal::not_found("overlay"))?.put(id, &format).await?;
    seeds.record(id, &given, again).await
}

/// The formats that were seeded, and those that seeded products name.
async fn seeded(call: Call<'_>) -> Result<Vec<Value>> {
    let (Some(table), Some(fixtures)) = (call.overlay::<Value>(SEEDED), Fixtures::of(call)) else {
        return Ok(Vec::new());
    };
    let (mut formats, products) = (table.all().await?, fixtures.listed().await?);
    formats.extend(products.all().flat_map(|offer| legacy(&offer.product)));
    Ok(formats)
}

pub(super) async fn around(
    mut request: ListCreativeFormatsRequest,
    next: Next<'_, ListCreativeFormats>,
) -> Result<Flow<ListCreativeFormats>> {
    let (call, asked) = (next.call, request.to_value());
    let pager = Pager::start(call, request.pagination.as_deref_mut())?;
    let mut answer = match next.run(request).await? {
        Flow::Done(answer) => answer,
        waiting => return Ok(waiting),
    };
    let mut formats: Vec<Value> = answer.formats.iter().map(Wire::to_value).collect();
    let mut known: HashSet<_> = answer
        .formats
        .iter()
        .map(|own| (own.format_id.agent_url.clone(), own.format_id.id.clone()))
        .collect();
    formats.retain(|format| passes(format, &asked));
    for format in seeded(call)
        .await?
        .into_iter()
        .filter(|format| passes(format, &asked) && !pager.continues_handler())
    {
        if known.insert((
            format["format_id"].word("agent_url").into(),
            format["format_id"].word("id").to_owned(),
        )) {
            call.touched_overlay();
            formats.push(format);
        }
    }
    // Two agents may each have a format of one name.
    let mut formats: Vec<(String, Value)> =
        formats.into_iter().map(|format| (format["format_id"].to_string(), format)).collect();
    answer.pagination = Some(Box::new(pager.cut(
        &mut formats,
        |(id, _)| id,
        answer.pagination.take().map(|own| *own),
    )));
    answer.formats = formats.iter().map(|(_, format)| typed(format)).collect::<Result<_>>()?;
    Ok(Flow::Done(answer))
}

fn passes(format: &Value, asked: &Value) -> bool {
    let slots =
        format.list("assets").iter().flat_map(|slot| [slot].into_iter().chain(slot.list("assets")));
    let types: Vec<&Value> = slots.map(|slot| &slot["asset_type"]).collect();
    let within = |size: &Value, side: &str| {
        let [least, most] = ["min", "max"].map(|end| asked.amount(&format!("{end}_{side}")));
        size.amount(side).is_none_or(|length| {
            least.is_none_or(|least| least <= length) && most.is_none_or(|most| length <= most)
        })
    };
    let fits = |render: &Value| {
        within(&render["dimensions"], "width") && within(&render["dimensions"], "height")
    };
    (!asked.has("format_ids")
        || asked.list("format_ids").iter().any(|id| same_id(id, &format["format_id"])))
        && format.word("name").to_lowercase().contains(&asked.word("name_search").to_lowercase())
        && asked.list("asset_types").iter().all(|wanted| types.contains(&wanted))
        && (!format.has("renders") || format.list("renders").iter().any(fits))
}
