// The URLs that OAuth derives from others.

export const withoutSlash = (text: string): string => text.replace(/\/$/, "");

/** A server's URL as a resource: with no login, query or lone slash. */
export const canonicalUrl = ({ origin, pathname }: URL): string =>
  origin + (pathname === "/" ? "" : pathname);

export const wellKnown = ({ origin, pathname }: URL, name: string): string =>
  `${origin}/.well-known/${name}${withoutSlash(pathname)}`;

/** Where a server that names no place for its OAuth metadata may keep it, in the order to try. */
export const metadataPlaces = (url: URL): string[] => [
  ...new Set([url, new URL(url.origin)].map((base) => wellKnown(base, "oauth-protected-resource"))),
];

/** From a URL up to its origin, each without and with a slash at its end. */
export function selfAndParents({ origin, pathname }: URL): URL[] {
  const segments = withoutSlash(pathname).split("/");
  const paths = segments.map((_, dropped) =>
    segments.slice(0, segments.length - dropped).join("/"),
  );
  const all = paths.flatMap((path) => (path === "" ? ["/"] : [path, `${path}/`]));
  return all.map((path) => new URL(origin + path));
}

export const isLoopback = ({ hostname }: URL): boolean =>
  /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
