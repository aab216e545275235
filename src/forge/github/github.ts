import * as z from 'zod';
import { DroverError, messageOf } from '../../base/errors';
import { lastLine } from '../../base/text';
import { landStrategies, type LandStrategy } from '../../core/task/spec';
import type { Branches, Forge, ForgeRepository, NewPullRequest } from '../../engine/ports/forge';
import { findExecutable } from '../../processes/find-program';
import { addressOf, forkOwner, pathOf, repositoryFlag, routeOf, type Address } from './addresses';
import { failureLog, readFeedback } from './feedback';
import { Gh, TOKEN_VARIABLES } from './gh';
import { listIssues, readIssue } from './issues';
import { look } from './look';

/** GitHub and GitHub Enterprise, through the user's own `gh` and its login. */
export const github: Forge = {
  open(cwd, environment, secrets) {
    const command = findExecutable('gh', environment);
    if (command) return Promise.resolve(repository(new Gh(command, cwd, environment, secrets)));
    const message = 'Issues and pull requests need the GitHub CLI. Install gh and run "gh auth login".';
    return Promise.reject(new DroverError('gh_missing', message));
  },
  locate(url) {
    const address = addressOf(url, 'pull');
    return address && { repository: `${address.host}/${pathOf(address)}`, number: address.number };
  },
  route: routeOf,
  templates: ['.github/', '', 'docs/'].flatMap((folder) =>
    ['pull_request_template.md', 'PULL_REQUEST_TEMPLATE.md'].map((name) => folder + name),
  ),
  tokenVariables: TOKEN_VARIABLES,
};

function at(url: string): Address {
  const address = addressOf(url, 'pull');
  if (!address) throw new DroverError('gh_failed', `${url} is not a pull request on GitHub.`, { trouble: 'refused' });
  return address;
}

const repository = (gh: Gh): ForgeRepository => ({
  issues: (query, signal) => listIssues(gh, query, signal),
  issue: (written, remotes, signal) => readIssue(gh, written, remotes, signal),
  openPullRequest: (request, signal) => openPullRequest(gh, request, signal),
  findPullRequest: (branches, signal) => findPullRequest(gh, branches, signal),
  async look(urls, signal) {
    const sightings = await look(gh, urls.map(at), signal);
    return new Map(urls.map((url, index) => [url, sightings[index] ?? {}]));
  },
  feedback: (url, signal) => readFeedback(gh, at(url), signal),
  failureLog: (url, log, signal) => failureLog(gh, at(url), log, signal),
  comment: (url, body, signal) =>
    mutate(gh, at(url), { doing: 'post a comment', name: 'addComment', signal }, ({ id }) => ({ subjectId: id, body })),
  // `gh pr merge --auto` would merge at once where no rule is unmet, before any check has had the time to start.
  async enableAutoMerge(url, strategy, signal) {
    const call = { doing: 'turn on auto-merge', name: 'enablePullRequestAutoMerge', signal };
    try {
      await mutate(gh, at(url), call, (target) => merging(target, strategy));
      return 'on';
    } catch (error) {
      if (/is in (clean|unstable|has_hooks) status/i.test(messageOf(error))) return 'needless';
      throw error;
    }
  },
  merge: (url, strategy, expectedHeadOid, signal) =>
    mutate(gh, at(url), { doing: 'merge the pull request', name: 'mergePullRequest', signal }, (target) => ({
      ...merging(target, strategy),
      expectedHeadOid,
    })),
});

async function openPullRequest(gh: Gh, request: NewPullRequest, signal: AbortSignal): Promise<string> {
  const { base, title, body, draft } = request;
  const head = [forkOwner(request), request.head].filter(Boolean).join(':');
  const args = ['pr', 'create', `--head=${head}`, `--base=${base}`, `--title=${title}`, '--body-file=-'];
  const call = { doing: 'open the pull request', signal, stdin: body };
  const { code, stdout, stderr } = await gh.attempt(
    [...args, ...repositoryFlag(request), ...(draft ? ['--draft'] : [])],
    call,
  );
  if (code === 0) return lastLine(stdout);
  const existing = /already exists:\s*(https?:\S+)/.exec(stderr)?.[1];
  if (existing) return existing;
  throw gh.failure(call, stderr, { code });
}

const foundSchema = z.array(
  z.object({
    url: z.string(),
    isCrossRepository: z.boolean(),
    headRepositoryOwner: z.object({ login: z.string() }).nullable(),
  }),
);

/** Anyone's fork can have a branch of the same name. */
async function findPullRequest(gh: Gh, branches: Branches, signal: AbortSignal): Promise<string | undefined> {
  const args = ['pr', 'list', `--head=${branches.head}`, '--state=all', ...repositoryFlag(branches)];
  const call = { doing: 'look for the pull request', signal };
  const found = await gh.json([...args, '--json=url,isCrossRepository,headRepositoryOwner'], foundSchema, call);
  const fork = forkOwner(branches)?.toLowerCase();
  return found.find(({ isCrossRepository, headRepositoryOwner: owner }) =>
    fork === undefined ? !isCrossRepository : owner?.login.toLowerCase() === fork,
  )?.url;
}

const TARGET = `query Target($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    squash: squashMergeAllowed merge: mergeCommitAllowed rebase: rebaseMergeAllowed
    pullRequest(number: $number) { id }
  }
}`;

const targetSchema = z.object({
  repository: z.object({
    ...{ squash: z.boolean(), merge: z.boolean(), rebase: z.boolean() },
    pullRequest: z.object({ id: z.string() }),
  }),
});

interface Target extends Record<LandStrategy, boolean> {
  readonly id: string;
}

const merging = (target: Target, wanted: LandStrategy) => ({
  pullRequestId: target.id,
  mergeMethod: ([wanted, ...landStrategies].find((strategy) => target[strategy]) ?? wanted).toUpperCase(),
});

async function mutate(
  gh: Gh,
  { host, ...variables }: Address,
  { name, ...call }: { name: string; doing: string; signal: AbortSignal },
  inputFor: (target: Target) => object,
): Promise<void> {
  const { data } = await gh.graphql({ ...call, host, query: TARGET, variables, schema: targetSchema });
  const input = inputFor({ ...data.repository, ...data.repository.pullRequest });
  const type = name.replace(/^./, (first) => first.toUpperCase());
  const query = `mutation ${type}($input: ${type}Input!) { ${name}(input: $input) { clientMutationId } }`;
  await gh.graphql({ ...call, host, query, variables: { input }, schema: z.unknown() });
}
