//! Checks a products file against its network.

use std::collections::{BTreeSet, HashSet};

use adcp::prelude::{Error, Result};
use adcp::trafficking::Fault;

use crate::soap::AdManager;
use crate::{Catalog, Inventory};

impl AdManager {
    /// The file's first fault: one about its network, or else an id that is not active there.
    pub(crate) async fn first_fault(&self, catalog: &Catalog) -> Result<Option<Fault>> {
        if let Some(why) = self.mismatch(catalog).await? {
            return Ok(Some(catalog.fault(why)));
        }
        let ad_units = ["ad unit", "Inventory", "getAdUnitsByStatement"];
        let placements = ["placement", "Placement", "getPlacementsByStatement"];
        match self.find_inactive(catalog, ad_units, |own| &own.ad_units).await? {
            None => self.find_inactive(catalog, placements, |own| &own.placements).await,
            fault => Ok(fault),
        }
    }

    /// What the products file has wrong about its network. Live and test networks share one address,
    /// so this is also what keeps a test account out of a live network.
    async fn mismatch(&self, catalog: &Catalog) -> Result<Option<String>> {
        let network = self.call(catalog, "Network", "getCurrentNetwork", Vec::new()).await?;
        let (zone, currency) = (network.text("rval/timeZone"), network.text("rval/currencyCode"));
        let (mode, is_test) = (catalog.mode, network.text("rval/isTest") == "true");
        Ok(if is_test != mode.is_test() {
            let is = if is_test { "is" } else { "is not" };
            Some(format!("this {is} a test network, so it cannot serve {mode} accounts"))
        } else if Some(zone) != catalog.time_zone.iana_name() || currency != catalog.currency() {
            Some(format!(
                "the file must have this network's time zone and currency, {zone} and {currency}"
            ))
        } else {
            None
        })
    }

    /// The audit may not have reached the network, so it is asked again before anything is made in it.
    pub(crate) async fn check_network(&self, catalog: &Catalog) -> Result<()> {
        self.mismatch(catalog).await?.map_or(Ok(()), |why| Err(Error::config(why)))
    }

    /// The first product that names an ad unit or a placement that is not active.
    async fn find_inactive(
        &self,
        catalog: &Catalog,
        [kind, service, method]: [&str; 3],
        ids: fn(&Inventory) -> &Vec<u64>,
    ) -> Result<Option<Fault>> {
        let all =
            BTreeSet::from_iter(catalog.listings().flat_map(|own| ids(own.inventory()).clone()));
        let (query, all) =
            ("WHERE id IN (:ids) AND status = 'ACTIVE' LIMIT 500", Vec::from_iter(all));
        let found = self.query_ids(catalog, service, method, query, &all).await?;
        let active: HashSet<u64> = found.iter().flat_map(|own| own.values::<u64>("id")).collect();
        Ok(catalog.listings().find_map(|listing| {
            let id = ids(listing.inventory()).iter().find(|id| !active.contains(id))?;
            Some(listing.fault(format!("the network has no active {kind} {id}")))
        }))
    }
}
