//! Copies a store as of one moment, while agents write to it.

use std::fs::{self, File};
use std::path::Path;

use super::{at, blocking, open};
use crate::store::StoreError;

/// Copies the file that follows `sqlite:` in a store's URL. Its format is left as it is.
pub(in crate::store) async fn backup(location: &str, copy: &Path) -> Result<(), StoreError> {
    let location = location.strip_prefix("//").unwrap_or(location);
    let source = std::path::absolute(location).map_err(|why| at(location.as_ref(), why))?;
    let copy = std::path::absolute(copy).map_err(StoreError::new)?;
    blocking(move || {
        let failed =
            |why: &dyn std::fmt::Display| StoreError::new(format!("{}: {why}", copy.display()));
        if copy.symlink_metadata().is_ok() {
            return Err(failed(&"it exists already, and a backup replaces no file"));
        }
        let db = open::connect(&source).map_err(|why| at(&source, why))?;
        open::missing_migrations(&db).map_err(|why| at(&source, why))?;

        // The copy gets its name only once it is whole and on disk.
        let partial = copy.with_added_extension(format!("{:08x}.partial", fastrand::u32(..)));
        let write = || -> Result<(), Box<dyn std::error::Error>> {
            open::create(&partial)?;
            db.execute("VACUUM INTO ?", [partial.to_str().ok_or("its name is not UTF-8")?])?;
            File::open(&partial)?.sync_all()?;
            fs::rename(&partial, &copy)?;
            Ok(copy.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())?)
        };
        write().map_err(|why| {
            let _ = fs::remove_file(&partial);
            failed(&why)
        })
    })
    .await
}
