include!("../support.rs");

fn account(key: &AccountKey, stored: Mode) -> Account<MySeller> {
    let id = if key.wants_sandbox() { "test-1" } else { "acct-1" };
    Account::new(id, stored, ())
}
