//! The rules of connected TV, stateful and coordinated formats, as `validate_input` and a sync apply them.

use serde_json::{Value, json};

use crate::domain::formats::tests::{image, option, product};
use crate::domain::formats::{fitting, of_product, validation};
use crate::types::{CreativeManifest, Product, ValidateInputResultTarget, Wire};

const STATEFUL: &str = "seller_rendered_stateful_display";
const COORDINATED: &str = "coordinated_placements";

fn judge(product: &Product, manifest: &Value) -> Value {
    let manifest = CreativeManifest::from_value(manifest).unwrap();
    let target = ValidateInputResultTarget::new("product", "p");
    validation::of_product(&manifest, product, target).to_value()
}

/// The rule and the field of the first violation, or else the verdict.
fn outcome(product: &Product, manifest: &Value) -> String {
    let result = judge(product, manifest);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    match result["violations"].get(0) {
        Some(first) => format!("{} {}", text(&first["rule"]), text(&first["field"])),
        None => text(&result["result_kind"]),
    }
}

/// The rule of each warning, or for a limit that was not checked, its field and its name.
fn warnings(product: &Product, manifest: &Value) -> Vec<String> {
    let name = |own: &Value| match own["expected"].as_object() {
        Some(limit) => {
            format!("{} {}", own["field"].as_str().unwrap(), limit.keys().next().unwrap())
        }
        None => own["rule"].as_str().unwrap().to_owned(),
    };
    judge(product, manifest)["warnings"].as_array().into_iter().flatten().map(name).collect()
}

fn manifest(kind: &str, assets: Value) -> Value {
    json!({ "format_kind": kind, "assets": assets })
}

/// Sets the member at each pointer of `edits`, or removes it if the new value is null.
fn edited(mut base: Value, edits: &Value) -> Value {
    for (pointer, value) in edits.as_object().unwrap() {
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        let members = base.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        match value {
            Value::Null => members.remove(name),
            _ => members.insert(name.to_owned(), value.clone()),
        };
    }
    base
}

/// Each case is a list of two: the edits, and the outcome that they lead to.
#[track_caller]
fn assert_each(cases: Value, outcome: impl Fn(&Value) -> String) {
    for case in cases.as_array().unwrap() {
        assert_eq!(outcome(&case[0]), case[1], "{}", case[0]);
    }
}

fn link() -> Value {
    json!({ "asset_type": "url", "url": "https://shop.example" })
}

fn vast() -> Value {
    let tag =
        json!({ "asset_type": "vast", "delivery_type": "url", "url": "https://ads.example/v" });
    manifest("video_vast", json!({ "vast_tag": tag }))
}

#[test]
fn a_vast_experience_is_nonlinear_and_long_enough() {
    let base = json!({ "ctv_ad_experience": "squeezeback", "creative_type": "nonlinear", "duration_ms_range": [10_000, 20_000] });
    let cases = json!([
        [{}, "validated_pass"],
        [{ "/ctv_ad_experience": "menu" }, "ctv_experience_matrix params.ctv_ad_experience"],
        [{ "/creative_type": null }, "ctv_experience_matrix params.creative_type"],
        [{ "/linear_required": true }, "creative_type_precedence params.linear_required"],
        [{ "/simid_supported": true }, "ctv_nonlinear_no_simid params.simid_supported"],
        [{ "/vpaid_enabled": true }, "validated_pass"],
        [{ "/vpaid_enabled": true, "/ctv_ad_experience": "in_scene" }, "ctv_in_scene_no_interactivity params.vpaid_enabled"],
        [{ "/duration_ms_range": [9_999, 20_000] }, "ctv_duration_floors params.duration_ms_range"],
        [{ "/duration_ms_exact": 9_999 }, "ctv_duration_floors params.duration_ms_exact"],
        [{ "/duration_ms_range": null }, "ctv_duration_floors params.duration_ms_exact"],
        [{ "/duration_ms_exact": 3_000, "/ctv_ad_experience": "in_scene" }, "validated_pass"],
        [{ "/duration_ms_range": null, "/ctv_ad_experience": "pause" }, "validated_pass"],
    ]);
    assert_each(cases, |edits| {
        outcome(&option("video_vast", edited(base.clone(), edits)), &vast())
    });

    let mailed = option("video_vast", edited(base, &json!({ "/activation_methods": ["email"] })));
    let copy = "ctv_activation_copy_slots";
    assert_eq!(warnings(&mailed, &vast())[..2], [copy, copy]);
}

#[test]
fn each_kind_serves_only_its_own_experiences() {
    let title = json!([{ "asset_group_id": "title", "asset_type": "text" }]);
    let cases = json!([
        [["display_tag", { "ctv_ad_experience": "pause" }], "ctv_experience_matrix params.ctv_ad_experience"],
        [["video_hosted", { "ctv_ad_experience": "pause" }], "ctv_experience_matrix params.ctv_ad_experience"],
        [["sponsored_placement", { "ctv_ad_experience": "menu", "slots": [] }], "validated_pass"],
        [["image", { "motion_level": "full_motion" }], "motion_level_static_canonical params.motion_level"],
        [["native_in_feed", { "menu_placement": "tile" }], "menu_profile_fields params.menu_placement"],
        [["native_in_feed", { "ctv_ad_experience": "menu", "focus_behavior": "autoplay_sound", "slots": title }], "focus_video_pairing params.focus_behavior"],
        [["native_in_feed", { "ctv_ad_experience": "menu", "focus_behavior": "autoplay_sound" }], "required_slot assets.title"],
    ]);
    assert_each(cases, |case| {
        let kind = case[0].as_str().unwrap();
        outcome(&option(kind, case[1].clone()), &manifest(kind, json!({})))
    });
}

fn billboard() -> Value {
    let state = |id, height| {
        let breakpoints =
            json!([{ "breakpoint_id": "wide", "width_range": [800, 1000], "height": height }]);
        json!({ "state_id": id, "anchoring": "inline", "close_affordance": false, "breakpoints": breakpoints })
    };
    json!({
        "supply_mode": "rendered_canvases", "initial_state_id": "open", "states": [state("open", 200), state("shut", 50)],
        "user_controls": { "dismissible": false, "user_collapsible": true },
        "transitions": [
            { "transition_id": "a", "from_state_id": "open", "to_state_id": "shut", "trigger": "timer", "delay_ms": 1000, "transition_mode": "instant" },
            { "transition_id": "b", "from_state_id": "shut", "to_state_id": "open", "trigger": "user_action", "input": "tap", "transition_mode": "instant" },
        ],
    })
}

fn canvases() -> Value {
    let canvas = |state, height| {
        edited(image(900, height), &json!({ "/state_id": state, "/breakpoint_id": "wide" }))
    };
    let all = [canvas("open", 200), canvas("shut", 50)];
    manifest(STATEFUL, json!({ "state_canvases": all, "landing_page_url": link() }))
}

#[test]
fn a_stateful_template_must_be_one_that_can_run() {
    let area = |region: Value| json!([{ "constraint": "safe_area", "state_id": "open", "region": region }]);
    let cases = json!([
        [{}, "validated_pass"],
        [{ "/states/1/state_id": "open" }, "state_id_uniqueness params.states"],
        [{ "/initial_state_id": "other" }, "initial_state_resolution params.initial_state_id"],
        [{ "/transitions": null }, "single_state_shape params.transitions"],
        [{ "/duration_ms_range": [9, 8] }, "duration_ms_range_order params.duration_ms_range"],
        [{ "/slots": [{ "asset_group_id": "code", "asset_type": "html" }] }, "allowed_slot_asset_types params.slots[0]"],
        [{ "/states/1/anchoring": "overlay" }, "dismissibility_floor params.states[1].close_affordance"],
        [{ "/states/0/motion": "animated" }, "motion_animation_bound params.states[0].max_animation_s"],
        [{ "/states/0/slot_bindings": ["logo", "legal_text"] }, "validated_pass"],
        [{ "/states/0/slot_bindings": ["jingle"] }, "slot_binding_resolution params.states[0].slot_bindings"],
        [{ "/states/0/breakpoints/0/width_range": [9, 8] }, "width_range_order params.states[0].breakpoints[0]"],
        [{ "/states/0/breakpoints/0/width": 900, "/states/0/breakpoints/0/canvas_aspect_ratio": "9:2" }, "validated_pass"],
        [{ "/states/0/breakpoints/0/width": 900, "/states/0/breakpoints/0/canvas_aspect_ratio": "0:0" }, "aspect_consistency params.states[0].breakpoints[0]"],
        [{ "/states/0/breakpoints/0/width_mode": "full_bleed" }, "fluid_breakpoint_supply params.states[0].breakpoints[0]"],
        [{ "/canvas_constraints": area(json!({ "x": 0, "y": 0, "width": 800, "height": 200 })) }, "validated_pass"],
        [{ "/canvas_constraints": area(json!({ "x": 1, "y": 0, "width": 800, "height": 200 })) }, "canvas_constraint_region_bounds params.canvas_constraints[0].region"],
        [{ "/canvas_constraints": area(json!({ "x": 60, "y": 0, "width": 60, "height": 9, "unit": "percent" })) }, "canvas_constraint_region_bounds params.canvas_constraints[0].region"],
        [{ "/transitions/1/transition_id": "a" }, "transition_id_uniqueness params.transitions"],
        [{ "/transitions/1/from_state_id": "open", "/transitions/1/trigger": "timer" }, "transition_exit_determinism params.transitions"],
        [{ "/transitions/1/to_state_id": "shut" }, "transition_state_resolution params.transitions[1]"],
        [{ "/transitions/1/transition_mode": "scroll_linked" }, "scroll_linked_binding params.transitions[1]"],
        [{ "/transitions/1/scroll_start_percent": 5, "/transitions/1/scroll_end_percent": 5 }, "scroll_progress_bounds params.transitions[1]"],
        [{ "/transitions/0/delay_ms": 999 }, "timer_cycle_floor params.transitions[0]"],
        [{ "/transitions/0/delay_ms": 0, "/transitions/1/from_state_id": "open", "/transitions/1/to_state_id": "shut" }, "validated_pass"],
        [{ "/transitions/0/from_state_id": "shut", "/transitions/0/to_state_id": "open" }, "state_reachability params.states[1]"],
    ]);
    assert_each(cases, |edits| outcome(&option(STATEFUL, edited(billboard(), edits)), &canvases()));

    let warned = |edits| warnings(&option(STATEFUL, edited(billboard(), &edits)), &canvases());
    let covering = |state: &str| json!({ format!("/states/{state}/anchoring"): "overlay", "/user_controls/dismissible": true });
    assert!(warned(covering("0")).is_empty());
    assert_eq!(warned(covering("1")), ["lean_policy_warnings"]);
    assert_eq!(warned(json!({ "/transitions/1/input": "hover" })), ["lean_policy_warnings"]);
}

#[test]
fn a_stateful_manifest_supplies_what_its_mode_takes_in_a_sync_too() {
    let of_state = |state| edited(link(), &json!({ "/state_id": state }));
    let film = edited(image(16, 9), &json!({ "/asset_type": "video", "/duration_ms": 7 }));
    let first = &canvases()["assets"]["state_canvases"][0];
    let cases = json!([
        [[{}, { "/state_canvases": [first] }], "state_canvas_coverage assets.state_canvases"],
        [[{}, { "/state_canvases/1/height": 51 }], "state_canvas_dimensions assets.state_canvases[1]"],
        [[{}, { "/state_canvases/1/state_id": "open" }], "state_canvas_extras assets.state_canvases[1]"],
        [[{ "/supply_mode": null }, {}], "supply_mode_manifest assets.state_canvases"],
        [[{ "/supply_mode": "layered_source" }, { "/state_canvases": null }], "supply_mode_manifest assets.layered_source"],
        [[{}, { "/landing_page_url": null }], "clickthrough_policy assets.landing_page_url"],
        [[{ "/clickthrough": "none" }, {}], "clickthrough_policy assets.landing_page_url"],
        [[{ "/clickthrough": "none" }, { "/landing_page_url": null }], "validated_pass"],
        [[{ "/clickthrough": "optional" }, { "/landing_page_url": null }], "validated_pass"],
        [[{}, { "/state_click_urls": [of_state("open"), of_state("shut")] }], "validated_pass"],
        [[{}, { "/state_click_urls": [of_state("open"), of_state("open")] }], "state_click_url_resolution assets.state_click_urls"],
        [[{}, { "/code": { "asset_type": "html", "content": "<p>" } }], "allowed_slot_asset_types assets.code"],
        [[{ "/duration_ms_exact": 6 }, { "/video_main": film }], "duration_ms assets.video_main"],
    ]);
    assert_each(cases, |case| {
        let product = option(STATEFUL, edited(billboard(), &case[0]));
        let manifest = manifest(STATEFUL, edited(canvases()["assets"].take(), &case[1]));
        let outcome = outcome(&product, &manifest);
        let creative = validation::creative(&CreativeManifest::from_value(&manifest).unwrap());
        let refusal = fitting(of_product(&product), &creative, "").err();
        assert_eq!(refusal.as_ref().and_then(|own| own.field_path()), outcome.split(' ').nth(1));
        outcome
    });
}

/// A product that has a side rail as an option, and a roadblock of that and a top banner.
fn roadblock(edits: &Value) -> Product {
    let params = json!({
        "components": [
            { "component_id": "top", "placement_ref": { "placement_id": "top" }, "required": true, "format_kind": "image", "params": { "width": 728, "height": 90 } },
            { "component_id": "side", "placement_ref": { "placement_id": "side" }, "required": false, "format_option_ref": { "scope": "product", "format_option_id": "rail" } },
        ],
        "shared_slots": [{ "asset_group_id": "landing_page_url", "asset_type": "url", "required": true, "consumed_by": ["top", "side"] }],
    });
    let slots = json!([{ "asset_group_id": "image_main", "asset_type": "image", "required": true }, { "asset_group_id": "landing_page_url", "asset_type": "url", "required": true }]);
    let mut product = product(json!([
        { "format_option_id": "rail", "format_kind": "image", "params": { "width": 160, "height": 600, "max_file_size_kb": 90, "slots": slots } },
        { "format_option_id": "both", "format_kind": COORDINATED, "params": edited(params, edits) },
    ]));
    product.placements =
        serde_json::from_value(json!([{ "placement_id": "top" }, { "placement_id": "side" }]))
            .unwrap();
    product
}

fn pieces() -> Value {
    let components = json!({ "top": { "image_main": image(728, 90) }, "side": { "image_main": image(160, 600) } });
    json!({ "format_kind": COORDINATED, "assets": { "landing_page_url": link() }, "component_assets": components })
}

#[test]
fn coordinated_components_must_resolve() {
    let area = json!([{ "constraint": "safe_area", "region": { "x": 0, "y": 0, "width": 161, "height": 9 } }]);
    let cases = json!([
        [{ "/components/0/sequence": 1, "/components/1/sequence": 1 }, "validated_pass"],
        [{ "/components/0/sequence": 2 }, "sequence_values params.components"],
        [{ "/components/1/component_id": "top" }, "component_id_uniqueness params.components"],
        [{ "/components/0/required": false }, "required_component params.components"],
        [{ "/components/1/placement_ref/placement_id": "top" }, "placement_ref_resolution params.components[1].placement_ref"],
        [{ "/components/1/format_option_ref/format_option_id": "x" }, "coordinated_component_format_option_ref params.components[1].format_option_ref"],
        [{ "/components/1/format_option_ref/format_option_id": "both" }, "component_kind params.components[1]"],
        [{ "/components/0/params/width": "wide" }, "inline_params params.components[0].params"],
        [{ "/components/0/params/motion_level": "full_motion" }, "motion_level_static_canonical params.components[0].params.motion_level"],
        [{ "/components/1/canvas_constraints": area }, "canvas_constraint_region_bounds params.components[1].canvas_constraints[0].region"],
        [{ "/shared_slots/0/consumed_by": ["top", "foot"] }, "coordinated_shared_slot_consumer params.shared_slots[0].consumed_by[1]"],
        [{ "/shared_slots/0/asset_type": "text" }, "coordinated_shared_slot_compatibility params.shared_slots[0].consumed_by[0]"],
        [{ "/shared_slots/0/consumed_by": ["top"] }, "required_slot component_assets.side.landing_page_url"],
    ]);
    assert_each(cases, |edits| outcome(&roadblock(edits), &pieces()));
}

#[test]
fn each_component_fits_its_own_format() {
    let product = roadblock(&json!({}));
    let cases = json!([
        [{ "/component_assets/side": null }, "validated_pass"],
        [{ "/component_assets/top": null }, "coordinated_component_assets_required component_assets.top"],
        [{ "/component_assets/side/image_main/width": 161 }, "dimensions component_assets.side.image_main"],
        [{ "/component_assets/foot": {} }, "component_assets component_assets.foot"],
        [{ "/assets/landing_page_url": image(1, 1) }, "asset_type assets.landing_page_url"],
    ]);
    assert_each(cases, |edits| outcome(&product, &edited(pieces(), edits)));
    assert_eq!(warnings(&product, &pieces()), ["component_assets.side max_file_size_kb"]);
}

#[test]
fn a_pass_names_each_limit_that_was_not_checked() {
    let size = json!({ "width": 300, "height": 250 });
    let banner = manifest("image", json!({ "image_main": image(300, 250) }));
    assert!(warnings(&option("image", size.clone()), &banner).is_empty());
    let light =
        json!([{ "asset_group_id": "image_main", "asset_type": "image", "max_size_kb": 40 }]);
    let light = option("image", json!({ "slots": light }));
    assert_eq!(warnings(&light, &banner), ["assets.image_main max_size_kb"]);

    let bundle =
        json!({ "html5_bundle": { "asset_type": "zip", "url": "https://cdn.example/a.zip" } });
    let mut found = warnings(&option("html5", size), &manifest("html5", bundle));
    found.sort();
    assert_eq!(found, ["assets height", "assets width"]);

    let timed = option("video_vast", json!({ "duration_ms_exact": 6000 }));
    assert_eq!(warnings(&timed, &vast()), ["assets duration_ms_exact"]);
    let stated = edited(vast(), &json!({ "/assets/vast_tag/duration_ms": 6000 }));
    assert!(warnings(&timed, &stated).is_empty());

    let odd = edited(banner, &json!({ "/assets/cta": link() }));
    assert_eq!(outcome(&option("image", json!({})), &odd), "asset_type assets.cta");
}
