// A view's address: `#/tenant/path?query`. All that selects a view is in it, so it can be shared.

export const ALL_TENANTS = "-";
export const NAME = "[A-Za-z0-9][A-Za-z0-9_-]{0,63}";
export const JOB_ID = "[A-Za-z0-9][A-Za-z0-9._:-]{0,127}";

export const isName = (text) => new RegExp(`^${NAME}$`).test(text);
export const isJobId = (text) => new RegExp(`^${JOB_ID}$`).test(text);

/** The values of a repeated parameter are joined with commas, so that none is dropped unseen. */
export function currentAddress() {
  const [, tenant, path, search] = location.hash.match(/^#?\/?([^/?]*)([^?]*)\??(.*)$/);
  const parameters = new URLSearchParams(search);
  const pairs = [...parameters.keys()].map((name) => [name, parameters.getAll(name).join(", ")]);
  return {
    tenant,
    path: path.replace(/\/$/, "").replace(/%3A/gi, ":"),
    query: Object.fromEntries(pairs),
  };
}

export const address = (tenant, path = "", query = {}) => `#/${tenant}${path}${search(query)}`;
export const jobAddress = (tenant, id, query) => address(tenant, `/jobs/${id}`, query);
export const versionAddress = (tenant, id, n) => address(tenant, `/jobs/${id}/versions/${n}`);
export const runAddress = (run) => address(run.tenant, `/runs/${run.id}`);

/** A list repeats its name, and empty values are left out. */
export function search(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter(Boolean)
      .map((value) => [name, value]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}
