-- The table is as it was. Scopes now name a tenant, which a release of format 1 would not read.
-- The new name stops the commits of any such node that is still running.
ALTER FUNCTION adcp_commit RENAME TO adcp_commit_2;
