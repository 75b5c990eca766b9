//! The connected TV experiences, such as a pause ad: which kind of format serves each, and on what terms.

use super::declaration::Findings;
use super::fault::Faults;
use super::limits::Limits;
use super::{params_of, slots};
use crate::types::{
    ActivationMethod, CtvAdExperience as Experience, MotionLevel, NativeInFeed,
    NativeInFeedFocusBehavior as Focus, ProductFormatDeclaration as Kind, VideoVast,
    VideoVastCreativeType as CreativeType,
};

const MATRIX: &str = "ctv_experience_matrix";

/// The pointer to a parameter of a VAST option.
macro_rules! of_vast {
    ($field:ident) => {
        pointer!(ProductFormatDeclarationVideoVast.params.$field)
    };
}

pub(super) fn check(option: &Kind, limits: &Limits, found: &mut Findings) {
    check_matrix(option, &mut found.faults);
    let activations = match option {
        Kind::VideoVast(own) => {
            check_vast(&own.params, limits, &mut found.faults);
            &own.params.activation_methods
        }
        Kind::NativeInFeed(own) => {
            check_menu(option, &own.params, &mut found.faults);
            &own.params.activation_methods
        }
        Kind::Image(own) => {
            found.faults.require(
                own.params.motion_level != Some(MotionLevel::FullMotion),
                "motion_level_static_canonical",
                pointer!(ProductFormatDeclarationImage.params.motion_level),
                "an image cannot have full motion",
            );
            &own.params.activation_methods
        }
        _ => return,
    };
    for slot in activations.iter().flatten().flat_map(copy_slots) {
        if !slots::has(option, slot) {
            let message = format!("the format should have the slot {slot} for its activation");
            found.warnings.add("ctv_activation_copy_slots", of_vast!(activation_methods), message);
        }
    }
}

fn check_matrix(option: &Kind, faults: &mut Faults) {
    use Experience::{InScene, Menu, Overlay, Pause, Screensaver, Squeezeback};
    let served: &[Experience] = match option {
        Kind::VideoVast(_) => &[Pause, Screensaver, Overlay, Squeezeback, InScene],
        Kind::NativeInFeed(_) => &[Menu, Overlay],
        Kind::Image(_) => &[Pause, Screensaver],
        Kind::VideoHosted(_) => &[Screensaver],
        Kind::SponsoredPlacement(_) => &[Menu, Squeezeback, InScene],
        // The parameters of these mean what their own schemas say.
        Kind::Custom(_) | Kind::Unrecognized(_) => return,
        _ => &[],
    };
    // A kind that serves no experience has no typed field for one.
    let params = params_of(option);
    let Some(stated) = params[field!(VideoVast.ctv_ad_experience)].as_str() else { return };
    if !served.contains(&Experience::from(stated)) {
        let message = format!("this kind of format does not serve the experience {stated}");
        faults.add(MATRIX, of_vast!(ctv_ad_experience), message);
    }
}

fn check_vast(params: &VideoVast, limits: &Limits, faults: &mut Faults) {
    let may_be_nonlinear =
        matches!(params.creative_type, Some(CreativeType::Nonlinear | CreativeType::Either));
    faults.require(
        !(may_be_nonlinear && params.linear_required == Some(true)),
        "creative_type_precedence",
        of_vast!(linear_required),
        "a format that takes nonlinear ads cannot require linear ones",
    );

    let Some(experience) = &params.ctv_ad_experience else { return };
    faults.require(
        params.creative_type == Some(CreativeType::Nonlinear),
        MATRIX,
        of_vast!(creative_type),
        "a connected TV experience must be nonlinear",
    );
    faults.require(
        params.simid_supported != Some(true),
        "ctv_nonlinear_no_simid",
        of_vast!(simid_supported),
        "a nonlinear ad cannot use SIMID",
    );
    faults.require(
        *experience != Experience::InScene || params.vpaid_enabled != Some(true),
        "ctv_in_scene_no_interactivity",
        of_vast!(vpaid_enabled),
        "an in-scene ad cannot use VPAID",
    );

    let floor = match experience {
        Experience::Overlay | Experience::Squeezeback => 10_000,
        Experience::InScene => 3_000,
        _ => return,
    };
    if limits.duration.0.is_none_or(|least| least < floor) {
        let at = match (params.duration_ms_exact, &params.duration_ms_range) {
            (None, Some(_)) => of_vast!(duration_ms_range),
            _ => of_vast!(duration_ms_exact),
        };
        let message = format!("this experience must state a length of at least {floor} ms");
        faults.add("ctv_duration_floors", at, message);
    }
}

fn check_menu(option: &Kind, params: &NativeInFeed, faults: &mut Faults) {
    const FOCUS: &str = pointer!(ProductFormatDeclarationNativeInFeed.params.focus_behavior);
    const PLACEMENT: &str = pointer!(ProductFormatDeclarationNativeInFeed.params.menu_placement);
    let is_menu = params.ctv_ad_experience == Some(Experience::Menu);
    let stated =
        [(PLACEMENT, params.menu_placement.is_some()), (FOCUS, params.focus_behavior.is_some())];
    for (at, is_stated) in stated {
        faults.require(is_menu || !is_stated, "menu_profile_fields", at, "only a menu has this");
    }
    let plays = matches!(params.focus_behavior, Some(Focus::AutoplayMuted | Focus::AutoplaySound));
    faults.require(
        !plays || slots::has(option, "video"),
        "focus_video_pairing",
        FOCUS,
        "a tile that plays on focus needs the slot video",
    );
}

/// The slots for the words that an activation sends to the viewer.
fn copy_slots(method: &ActivationMethod) -> &'static [&'static str] {
    match method {
        ActivationMethod::PushNotification => &["activation_message"],
        ActivationMethod::TextMessage => &["activation_text_message"],
        ActivationMethod::Email => &["activation_email_subject", "activation_email_body"],
        _ => &[],
    }
}
