// Which repository an address or a remote stands for.
import type { Branches, Route } from '../../engine/ports/forge';
import type { Remote } from '../../engine/ports/git';

export interface Repository {
  readonly host: string;
  readonly owner: string;
  readonly name: string;
}

export interface Address extends Repository {
  readonly number: number;
}

/** The names that gh prefers for the repository that a checkout belongs to, best first. */
const GH_ORDER = ['upstream', 'github', 'origin'];

export function addressOf(url: string, kind: 'issues' | 'pull'): Address | undefined {
  const found = /^https?:\/\/(?:www\.)?([\w.:-]+)\/([\w.-]+)\/([\w.-]+)\/(issues|pull)\/(\d{1,9})(?:[/?#]|$)/.exec(url);
  const [, host = '', owner = '', name = '', foundKind, number] = found ?? [];
  return foundKind === kind ? { host: host.toLowerCase(), owner, name, number: Number(number) } : undefined;
}

/** From `https://HOST/OWNER/NAME.git`, `ssh://git@HOST/OWNER/NAME` or `git@HOST:OWNER/NAME`. */
export function repositoryOf(remote: Remote | undefined): Repository | undefined {
  const forms =
    /^(?:https?:\/\/(?:[^@/]+@)?([\w.:-]+)\/|\w+:\/\/(?:[^@/]+@)?([\w.-]+)(?::\d+)?\/|(?:[^@/:]+@)?([\w.-]{2,}):\/?)([\w.-]+)\/([\w.-]+?)(?:\.git)?\/?$/;
  const [, web, ssh, short, owner = '', name = ''] = forms.exec(remote?.url ?? '') ?? [];
  const host = (web ?? ssh ?? short)?.toLowerCase().replace(/^(ssh|www)\.(?=github\.com$)/, '');
  return host === undefined ? undefined : { host, owner, name };
}

/** GitHub ignores case in names. */
export const pathOf = ({ owner, name }: Repository): string => `${owner}/${name}`.toLowerCase();

const named = (remotes: readonly Remote[], name: string) => remotes.find((remote) => remote.name === name);

/** What `gh repo set-default` has chosen. */
const chosenBase = (remotes: readonly Remote[]) => remotes.find(({ settings }) => settings['gh-resolved'] === 'base');

/** As for gh, a remote called `upstream` is the parent of a fork. */
export function routeOf(remotes: readonly Remote[], tracked: string): Route {
  const hosted = remotes.filter((remote) => repositoryOf(remote));
  const own = repositoryOf(named(hosted, tracked));
  if (!own) return { base: tracked, head: tracked };
  // An SSH alias for the same site has no dot, or begins with the site's name.
  const isSameSite = ({ host }: Repository) =>
    [host, own.host].some((each) => !each.includes('.')) || host.startsWith(own.host) || own.host.startsWith(host);
  const near = hosted.filter((remote) => isSameSite(repositoryOf(remote) ?? own));
  const base = (chosenBase(near) ?? named(near, 'upstream'))?.name ?? tracked;
  const fork = base === tracked && base === 'upstream' ? named(near, 'origin')?.name : undefined;
  return { base, head: near.find(({ takesPushes }) => takesPushes)?.name ?? fork ?? tracked };
}

/** gh is left to find the repository where it would find the right one, since it also sees through SSH aliases. */
export function repositoryFlag({ remotes, route }: Branches): string[] {
  const base = repositoryOf(named(remotes, route.base));
  const hosted = remotes.filter((remote) => repositoryOf(remote)?.host === base?.host);
  const itsOwn = chosenBase(hosted) ?? GH_ORDER.map((name) => named(hosted, name)).find(Boolean) ?? hosted[0];
  return base && itsOwn?.name !== route.base ? [`--repo=${base.host}/${base.owner}/${base.name}`] : [];
}

/** The owner of the fork that holds the branch, if a fork does. */
export function forkOwner({ remotes, route }: Branches): string | undefined {
  const [base, head] = [route.base, route.head].map((name) => repositoryOf(named(remotes, name)));
  return base && head && pathOf(base) !== pathOf(head) ? head.owner : undefined;
}
