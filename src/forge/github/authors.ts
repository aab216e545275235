// Who has write access. A comment's `authorAssociation` does not say: a member or a collaborator may only be able to read.
import * as z from 'zod';
import type { Author } from '../../core/forge/pull-request';
import type { Repository } from './addresses';
import { nodesOf, type Gh } from './gh';

const AT_ONCE = 100;
const WRITING = ['ADMIN', 'MAINTAIN', 'WRITE'];

export const AUTHORED = 'author { __typename login } authorAssociation viewerDidAuthor';

export const authoredSchema = z.object({
  /** Null for an account that has been deleted. */
  author: z.object({ __typename: z.string(), login: z.string() }).nullable(),
  authorAssociation: z.string(),
  viewerDidAuthor: z.boolean(),
  authorCanPushToRepository: z.boolean().optional(),
});
export type Authored = z.output<typeof authoredSchema>;

const edge = z.object({ permission: z.string(), node: z.object({ login: z.string() }) });
const permissionsSchema = z.object({
  repository: z.record(z.string(), z.object({ edges: nodesOf(edge) }).nullable()).nullable(),
});

/** Gives the author of any of `all`. GitHub tells permissions only to those who can push, so some may stay unknown. */
export async function authorsOf(gh: Gh, repository: Repository, all: readonly Authored[], signal: AbortSignal) {
  const writes = new Map<string, boolean | undefined>();
  for (const { author, authorAssociation, viewerDidAuthor, authorCanPushToRepository } of all) {
    if (author?.__typename !== 'User') continue;
    const known = viewerDidAuthor || authorAssociation === 'OWNER' || authorCanPushToRepository;
    writes.set(author.login, writes.get(author.login) ?? known);
  }

  const unknown = [...writes].flatMap(([login, known]) => (known === undefined ? login : []));
  for (let from = 0; from < unknown.length; from += AT_ONCE) {
    const logins = unknown.slice(from, from + AT_ONCE);
    const declared = logins.map((_, index) => `$u${index}: String!`).join(', ');
    const fields = logins.map(
      (_, index) => `u${index}: collaborators(login: $u${index}, first: 1) { edges { permission node { login } } }`,
    );
    const { host, owner, name } = repository;
    const { data } = await gh.graphql({
      ...{ doing: 'find out who has write access', host, signal, schema: permissionsSchema },
      query: `query Permissions($owner: String!, $name: String!, ${declared}) {
        repository(owner: $owner, name: $name) { ${fields.join(' ')} }
      }`,
      variables: { owner, name, ...Object.fromEntries(logins.map((login, index) => [`u${index}`, login])) },
      tolerated: ['FORBIDDEN', 'NOT_FOUND'],
    });
    for (const [index, login] of logins.entries()) {
      const edges = data.repository?.[`u${index}`]?.edges;
      writes.set(
        login,
        edges?.some(({ permission, node }) => node.login === login && WRITING.includes(permission)),
      );
    }
  }

  return ({ author }: Authored): Author => ({
    login: author?.login ?? 'ghost',
    isBot: author?.__typename === 'Bot',
    writes: author?.__typename === 'User' ? writes.get(author.login) : false,
  });
}
