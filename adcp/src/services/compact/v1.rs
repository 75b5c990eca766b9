//! What the first release noted with a deferred `buy_products`.

use serde_json::Value;

use crate::Result;
use crate::server::Call;
use crate::types::{ProductPurchase, Wire};

/// The terms that each purchase inherited from its offer. That release noted them in a product's own form.
pub(super) fn listed_prices(call: Call<'_>) -> Result<Option<Vec<ProductPurchase>>> {
    let noted: Option<Vec<Value>> = call.noted("listed_prices")?;
    let purchase = |own: &Value| crate::domain::twin::twin(&ProductPurchase::from_value(own)?);
    noted.map(|all| all.iter().map(purchase).collect()).transpose()
}
