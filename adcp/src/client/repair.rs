//! Reads an answer that breaks its schema in small ways. No id or number is ever made up or lost.

use adcp_types::{ReadError, json::Value};

use crate::schema::Issue;

/// How many different faults are worked around.
const MAX_REPAIRS: usize = 32;

/// Required members that are only for people to read. One that is missing reads as empty.
const PROSE: [&str; 3] = ["name", "description", "message"];

/// Lists of offers. One that cannot be read is left out, since the others can still be bought.
const OFFERS: [&str; 4] = ["products", "proposals", "signals", "formats"];

/// Changes `answer` until `read` accepts it. Returns an issue for each offer that was left out,
/// or the fault that could not be worked around.
pub(super) fn repair(
    mut answer: Value,
    mut fault: ReadError,
    read: &mut dyn FnMut(&Value) -> Result<(), ReadError>,
) -> Result<Vec<Issue>, ReadError> {
    let (mut left_out, mut dropped) = (Vec::<(String, usize, ReadError)>::new(), None::<ReadError>);
    for _ in 0..MAX_REPAIRS {
        // A mistyped member that turns out to be required is reported as mistyped.
        let cause = dropped.take().filter(|earlier| earlier.pointer() == fault.pointer());
        if mend(&mut answer, &fault) {
            dropped = Some(fault);
        } else {
            let fault = cause.unwrap_or(fault);
            let Some((list, index)) = leave_out(&mut answer, fault.pointer()) else {
                return Err(fault);
            };
            // Offers are read in order, so all those left out so far came before this one.
            let before = left_out.iter().filter(|(earlier, ..)| *earlier == list).count();
            left_out.push((list, index + before, fault));
        }
        fault = match read(&answer) {
            Ok(()) => return Ok(left_out.into_iter().map(issue).collect()),
            Err(fault) => fault,
        };
    }
    Err(fault)
}

fn issue((list, index, fault): (String, usize, ReadError)) -> Issue {
    let member = fault.pointer().splitn(4, '/').nth(3).unwrap_or_default();
    Issue {
        pointer: format!("/{list}/{index}"),
        message: format!("left out of the typed answer: {member}: {}", fault.message()),
        keyword: "unreadable".to_owned(),
    }
}

/// Fills in missing prose, or drops a mistyped member, here and at the same place in other items.
fn mend(answer: &mut Value, fault: &ReadError) -> bool {
    let unescape = |part: &str| part.replace("~1", "/").replace("~0", "~");
    let path: Vec<String> = fault.pointer().split('/').skip(1).map(unescape).collect();
    let Some((key, parents)) = path.split_last() else { return false };
    let numeric = ["number", "integer"].iter().any(|word| fault.message().contains(word));
    let wrong = match answer.pointer(fault.pointer()) {
        None if PROSE.contains(&key.as_str()) => None,
        Some(found) if found.is_null() || !(numeric || key.ends_with("_id")) => Some(found.clone()),
        _ => return false,
    };
    let mut changed = false;
    each(answer, parents, &mut |holder| {
        let Some(members) = holder.as_object_mut().filter(|m| m.get(key) == wrong.as_ref()) else {
            return;
        };
        match wrong {
            None => members.insert(key.clone(), "".into()),
            Some(_) => members.swap_remove(key),
        };
        changed = true;
    });
    changed
}

/// Visits the value at `path`, taking each index to mean every item.
fn each(value: &mut Value, path: &[String], visit: &mut dyn FnMut(&mut Value)) {
    match (path.split_first(), value) {
        (None, value) => visit(value),
        (Some((_, rest)), Value::Array(items)) => {
            items.iter_mut().for_each(|item| each(item, rest, visit))
        }
        (Some((key, rest)), value) => {
            value.get_mut(key).into_iter().for_each(|v| each(v, rest, visit))
        }
    }
}

/// Removes the offer that `pointer` lies in, unless it is the last: an empty list would mislead.
fn leave_out(answer: &mut Value, pointer: &str) -> Option<(String, usize)> {
    let mut parts = pointer.split('/').skip(1);
    let list = parts.next().filter(|list| OFFERS.contains(list))?;
    let index: usize = parts.next()?.parse().ok()?;
    let offers = answer.get_mut(list)?.as_array_mut().filter(|all| all.len() > index.max(1))?;
    offers.remove(index);
    Some((list.to_owned(), index))
}
