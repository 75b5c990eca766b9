//! What every backend must do. Each case takes two handles to one empty store.

use std::collections::BTreeMap;

use adcp::store::{Commit, Condition, Key, Record, Store, Write, now};
use futures_util::future::join_all;

/// Declares a test for each case. `$open` gives something to keep alive and the two handles.
macro_rules! contract {
    ($backend:ident, $open:expr) => {
        contract!($backend, $open, [
            a_put_replaces_the_whole_record
            a_failed_condition_writes_nothing
            writes_to_one_key_merge
            any_text_is_a_key
            an_expired_record_is_absent
            a_sweep_removes_only_what_expired
            one_of_many_claims_wins
            transfers_keep_their_total
            overlapping_commits_all_finish
            random_operations_match_a_model
        ]);
    };
    ($backend:ident, $open:expr, [$($case:ident)*]) => {
        mod $backend {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $case() {
                let (_kept, one, other) = $open.await;
                crate::contract::$case(&one, &other).await;
            }
        )*}
    };
}

pub fn key(id: &str) -> Key {
    Key::new("thing", "scope", id)
}

pub async fn done(store: &Store, writes: impl IntoIterator<Item = Write>) {
    assert_eq!(store.commit(writes.into_iter().collect()).await.unwrap(), Commit::Done);
}

async fn conflicts(store: &Store, writes: impl IntoIterator<Item = Write>) {
    assert_eq!(store.commit(writes.into_iter().collect()).await.unwrap(), Commit::Conflict);
}

pub async fn text(store: &Store, id: &str) -> Option<String> {
    let record = store.get(&key(id)).await.unwrap()?;
    Some(String::from_utf8(record.value.to_vec()).unwrap())
}

pub async fn a_put_replaces_the_whole_record(one: &Store, other: &Store) {
    one.ping().await.unwrap();
    let later = now() + 600_000;
    done(one, [Write::put(key("a"), "hunter2").due(5).expires(later)]).await;
    let first = other.get(&key("a")).await.unwrap().unwrap();
    assert_eq!((first.version, first.due, first.expires), (1, Some(5), Some(later)));
    assert!(!format!("{first:?}").contains("hunter2"));

    for (version, value) in [(2, vec![0xFF; 3 << 20]), (3, Vec::new())] {
        done(other, [Write::put(key("a"), value.clone())]).await;
        let put = Record { key: key("a"), version, value: value.into(), due: None, expires: None };
        assert_eq!(one.get(&key("a")).await.unwrap(), Some(put));
    }
    assert_eq!(one.due("thing", i64::MAX, 9).await.unwrap(), []);

    let long = |seed| Vec::from_iter((0..2_000_000_u32).map(|at| (at % 251 + seed) as u8));
    done(one, [Write::put(key("b"), long(1)), Write::put(key("c"), long(2))]).await;
    for (id, seed) in [("b", 1), ("c", 2)] {
        assert!(other.get(&key(id)).await.unwrap().unwrap().value == long(seed));
    }
}

pub async fn a_failed_condition_writes_nothing(one: &Store, other: &Store) {
    done(one, [Write::put(key("m"), "old"), Write::put(key("b"), "kept")]).await;
    for failing in [
        Write::put(key("m"), "new").if_absent(),
        Write::put(key("m"), "new").if_version(2),
        Write::put(key("m"), "new").if_version(u64::MAX),
        Write::put(key("n"), "new").if_version(0),
        Write::delete(key("m")).if_absent(),
        Write::delete(key("n")).if_version(1),
    ] {
        let others = [Write::put(key("a"), ""), Write::delete(key("b")), Write::put(key("z"), "")];
        conflicts(other, others.into_iter().chain([failing])).await;
    }
    let left = one.list("thing", "scope", None, usize::MAX).await.unwrap();
    let left: Vec<_> = left.iter().map(|record| (record.version, &record.value[..])).collect();
    assert_eq!(left, [(1, &b"kept"[..]), (1, b"old")]);
}

pub async fn writes_to_one_key_merge(store: &Store, _: &Store) {
    let put = |value: &'static str| Write::put(key("a"), value);
    done(store, [put("first").if_absent(), put("last")]).await;
    conflicts(store, [put("x").if_absent(), put("y")]).await;
    conflicts(store, [put("x").if_absent(), put("y").if_version(1)]).await;
    done(store, []).await;
    assert_eq!(text(store, "a").await.as_deref(), Some("last"));
    assert_eq!(store.get(&key("a")).await.unwrap().unwrap().version, 1);
}

pub async fn any_text_is_a_key(one: &Store, other: &Store) {
    let mut random = fastrand::Rng::with_seed(1);
    let long: String = (0..20_000).map(|_| random.alphanumeric()).collect();
    let odd = ["", "\0", "a", "a\0", "a\0b", "A", "a ", "é", "\u{FFFF}", "😀", "'; --", "%", "10"];
    let mut ids: Vec<String> = odd.map(String::from).into();
    ids.extend(
        [22, 23, 24].iter().flat_map(|at| ["", "\0", "é"].map(|end| long[..*at].to_owned() + end)),
    );
    ids.extend([255, 256, 257].map(|length| long[..length].to_owned()));
    ids.extend((0..8).map(|end| format!("{long}{end}")));
    ids.sort();
    let places = [("a", "b"), ("ab", ""), ("", "ab"), ("a", "b\0"), ("a\0", long.as_str())];
    for (kind, scope) in places {
        done(one, ids.iter().map(|id| Write::put(Key::new(kind, scope, id), "").if_absent())).await;
    }
    for (kind, scope) in places {
        let mut seen: Vec<Key> = Vec::new();
        loop {
            let after = seen.last().map(|key| key.id.as_str());
            let page = other.list(kind, scope, after, 3).await.unwrap();
            if page.is_empty() {
                break;
            }
            seen.extend(page.into_iter().map(|record| record.key));
        }
        assert!(seen.into_iter().eq(ids.iter().map(|id| Key::new(kind, scope, id))));
    }
}

pub async fn an_expired_record_is_absent(one: &Store, other: &Store) {
    done(one, [Write::put(key("a"), "old").due(1).expires(now() + 50)]).await;
    tokio::time::sleep(std::time::Duration::from_millis(60)).await;
    assert_eq!(text(other, "a").await, None);
    assert_eq!(other.list("thing", "scope", None, 9).await.unwrap(), []);
    assert_eq!(other.due("thing", now(), 9).await.unwrap(), []);
    conflicts(other, [Write::put(key("a"), "new").if_version(1)]).await;
    done(other, [Write::put(key("a"), "new").if_absent()]).await;
    assert_eq!(one.sweep().await.unwrap(), 0);
    assert_eq!(one.get(&key("a")).await.unwrap().unwrap().version, 1);
}

pub async fn a_sweep_removes_only_what_expired(one: &Store, other: &Store) {
    done(one, (0..1300).map(|n| Write::put(key(&n.to_string()), "").expires(n))).await;
    done(one, [Write::put(key("a"), ""), Write::put(key("b"), "").expires(i64::MAX)]).await;
    let (first, second) = tokio::join!(one.sweep(), other.sweep());
    assert_eq!(first.unwrap() + second.unwrap(), 1300);
    assert_eq!(one.list("thing", "scope", None, 9).await.unwrap().len(), 2);
}

/// Runs `count` copies of `work` at once, on the two handles in turn.
async fn at_once<T, F>(stores: [&Store; 2], count: usize, work: fn(Store, usize) -> F) -> Vec<T>
where
    T: Send + 'static,
    F: Future<Output = T> + Send + 'static,
{
    let tasks = (0..count).map(|n| tokio::spawn(work(stores[n % 2].clone(), n)));
    join_all(tasks).await.into_iter().map(Result::unwrap).collect()
}

pub async fn one_of_many_claims_wins(one: &Store, other: &Store) {
    let outcomes = at_once([one, other], 200, |store, n| async move {
        let claim = Write::put(key(&format!("claim {}", n / 20)), n.to_string()).if_absent();
        store.commit(vec![claim, Write::put(key(&n.to_string()), "won")]).await.unwrap()
    });
    let outcomes = outcomes.await;
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Commit::Done).count(), 10);
    for (n, outcome) in outcomes.into_iter().enumerate() {
        let holds = text(one, &format!("claim {}", n / 20)).await == Some(n.to_string());
        let wrote = text(one, &n.to_string()).await.is_some();
        assert_eq!((holds, wrote), (outcome == Commit::Done, outcome == Commit::Done));
    }
}

pub async fn transfers_keep_their_total(one: &Store, other: &Store) {
    fn accounts() -> [Key; 4] {
        ["a", "b", "c", "d"].map(key)
    }
    done(one, accounts().map(|key| Write::put(key, vec![100]))).await;
    at_once([one, other], 8, |store, n| async move {
        let (mut random, mut made) = (fastrand::Rng::with_seed(n as u64), 0);
        while made < 10 {
            let read = store.get_many(&accounts()).await.unwrap();
            let mut read: Vec<Record> = read.into_iter().flatten().collect();
            assert_eq!(read.iter().map(|record| u32::from(record.value[0])).sum::<u32>(), 400);
            random.shuffle(&mut read);
            let change = |record: &Record, by: i8| {
                Write::put(record.key.clone(), vec![record.value[0].wrapping_add_signed(by)])
                    .if_unchanged(Some(record))
            };
            let outcome = store.commit(vec![change(&read[0], -1), change(&read[1], 1)]).await;
            made += usize::from(outcome.unwrap() == Commit::Done);
        }
    })
    .await;
    let read = one.get_many(&accounts()).await.unwrap();
    assert_eq!(read.iter().flatten().map(|record| record.version).sum::<u64>(), 4 + 8 * 10 * 2);
}

pub async fn overlapping_commits_all_finish(one: &Store, other: &Store) {
    at_once([one, other], 60, |store, n| async move {
        let write = |id: usize| match (id + n) % 5 {
            0 if id > 0 => Write::delete(key(&id.to_string())),
            _ => Write::put(key(&id.to_string()), ""),
        };
        let mut writes: Vec<Write> = (0..12).map(write).collect();
        fastrand::Rng::with_seed(n as u64).shuffle(&mut writes);
        done(&store, writes).await;
    })
    .await;
    assert_eq!(one.get(&key("0")).await.unwrap().unwrap().version, 60);
}

pub async fn random_operations_match_a_model(one: &Store, other: &Store) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut keys: Vec<Key> = (0..16_usize)
        .map(|n| Key::new(["x", "y"][n % 2], ["p", "q"][n / 2 % 2], (n / 4).to_string()))
        .collect();
    let mut model: BTreeMap<Key, Record> = BTreeMap::new();
    for step in 0..300 {
        random.shuffle(&mut keys);
        let (mut next, mut writes, mut holds) = (model.clone(), Vec::new(), true);
        for (place, key) in (0..).zip(&keys[..random.usize(1..4)]) {
            let current = model.get(key).map(|record| record.version);
            let mut write = Write::put(key.clone(), format!("{step}"));
            write.due = random.bool().then(|| random.i64(-50..50) * 1000 + step * 3 + place);
            write.expires = [None, None, Some(1), Some(i64::MAX)][random.usize(..4)];
            write.value = write.value.filter(|_| random.u8(..5) > 0);
            let version = Condition::Version(random.u64(1..3));
            write.condition = [Condition::Always, Condition::Absent, version][random.usize(..3)];
            holds &= write.condition.holds(current);
            next.remove(key);
            if let Some(value) = write.value.clone().filter(|_| write.expires != Some(1)) {
                let (version, due, expires) = (current.unwrap_or(0) + 1, write.due, write.expires);
                next.insert(key.clone(), Record { key: key.clone(), version, value, due, expires });
            }
            writes.push(write);
        }
        assert_eq!(one.commit(writes).await.unwrap() == Commit::Done, holds, "step {step}");
        if holds {
            model = next;
        }
        if step % 20 == 0 {
            other.sweep().await.unwrap();
        }

        let all: Vec<_> = keys.iter().map(|key| model.get(key).cloned()).collect();
        assert_eq!(other.get_many(&keys).await.unwrap(), all, "step {step}");
        let (from, limit, until) = (&keys[15], random.usize(..4), random.i64(-50_000..50_000));
        let of_kind = || model.values().filter(|record| record.key.kind == from.kind).cloned();
        let page = of_kind().filter(|r| r.key.scope == from.scope && r.key.id > from.id);
        let listed = other.list(from.kind, &from.scope, Some(&from.id), limit).await.unwrap();
        assert_eq!(listed, page.take(limit).collect::<Vec<_>>(), "step {step}");
        let mut due: Vec<_> = of_kind().filter(|r| r.due.is_some_and(|at| at <= until)).collect();
        due.sort_by_key(|record| record.due);
        due.truncate(limit);
        assert_eq!(other.due(from.kind, until, limit).await.unwrap(), due, "step {step}");
    }
}
