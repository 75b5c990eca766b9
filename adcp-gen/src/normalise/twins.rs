//! Makes one type of the inline schemas that give a member of one name one shape.
//!
//! Each place keeps its own name, as an alias, so that a later release can part them again.

use std::collections::BTreeMap;

use crate::model::{Def, Kind, Payload, Ty, unalias};

pub(super) fn merge(defs: &mut [Def]) {
    // Merging members can make twins of their owners.
    while merge_once(defs) {}
}

fn merge_once(defs: &mut [Def]) -> bool {
    let mut twins: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, def) in defs.iter().enumerate() {
        if !def.member.is_empty() && !matches!(def.kind, Kind::Alias(_)) {
            twins.entry(format!("{} {:?}", def.member, shape(defs, def))).or_default().push(index);
        }
    }
    let mut merged = false;
    for group in twins.values() {
        let shortest =
            group.iter().min_by_key(|&&index| (defs[index].name.len(), &defs[index].name));
        let Some(&kept) = shortest else { continue };
        for &twin in group.iter().filter(|&&index| index != kept) {
            defs[twin].kind = Kind::Alias(Ty::Named(kept));
            merged = true;
        }
    }
    merged
}

/// A definition without what depends on its place.
fn shape(defs: &[Def], def: &Def) -> Kind {
    let mut kind = def.kind.clone();
    match &mut kind {
        Kind::Struct(body) => {
            for field in &mut body.fields {
                field.ty = unalias(defs, &field.ty);
                field.prose = None;
            }
        }
        Kind::Union(arms) => {
            for arm in arms {
                if let Payload::Typed(ty) = &mut arm.payload {
                    *ty = unalias(defs, ty);
                }
                arm.guard.members.clear();
                // Tags decide alone, so the places of tagged arms do not matter.
                if !arm.guard.tags.is_empty() {
                    arm.guard.schemas.clear();
                }
            }
        }
        Kind::Id | Kind::Enum(_) | Kind::Alias(_) => {}
    }
    kind
}
