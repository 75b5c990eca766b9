include!("../support.rs");

fn promote(account: Account<MySeller>) -> Account<MySeller> {
    Account::new(account.id(), Mode::Live, ())
}
