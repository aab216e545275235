// The stand-in's repositories, in the shapes of GitHub's GraphQL schema.
import { VIEWER, type HostedRepository } from './repository';
import { refusal } from './schema';

const actor = (login) =>
  login.endsWith('[bot]')
    ? { __typename: 'Bot', login: login.slice(0, -5) }
    : { __typename: 'User', id: `U${login}`, login };

const idOf = (repo) => `${repo.owner}/${repo.name}`;

function said(repo, { id, by, body, createdAt, isMinimized = false }, subject) {
  const authorAssociation = by === repo.owner ? 'OWNER' : by in repo.permissions ? 'MEMBER' : 'NONE';
  const author = { author: actor(by), authorAssociation, viewerDidAuthor: by === VIEWER };
  return { id, body, createdAt, isMinimized, url: `${subject.url}#${id}`, ...author };
}

function checkNode({ id, name, conclusion, summary, isStatus, startedAt }) {
  if (isStatus)
    return { __typename: 'StatusContext', context: name, state: conclusion ?? 'PENDING', description: summary };
  const checkSuite = { app: { slug: 'github-actions' }, workflowRun: { workflow: { name: 'CI' } } };
  return { __typename: 'CheckRun', databaseId: id, name, conclusion, summary, startedAt, checkSuite };
}

function commitNode(repo, oid) {
  const checks = repo.checks.get(oid) ?? [];
  const countsOf = (isStatus) => {
    const states = checks
      .filter((check) => check.isStatus === isStatus)
      .map(({ conclusion }) => conclusion ?? 'PENDING');
    return [...new Set(states)].map((state) => ({ state, count: states.filter((each) => each === state).length }));
  };
  const extra = { checkRunCountsByState: countsOf(false), statusContextCountsByState: countsOf(true) };
  const state = checks.some(({ conclusion }) => conclusion === 'FAILURE')
    ? 'FAILURE'
    : checks.every(({ conclusion }) => conclusion)
      ? 'SUCCESS'
      : 'PENDING';
  const contexts = Object.assign(checks.map(checkNode), { extra });
  return { __typename: 'Commit', oid, statusCheckRollup: checks.length > 0 ? { state, contexts } : null };
}

const issueNode = (repo, issue) => ({
  __typename: 'Issue',
  ...said(repo, issue, issue),
  ...{ number: issue.number, url: issue.url, title: issue.title, state: issue.state },
  labels: issue.labels.map((name) => ({ id: name, name })),
  comments: () => issue.comments.map((comment) => said(repo, comment, issue)),
});

function pullNode(repo, pull) {
  const head = repo.knownHead(pull);
  const isOpen = pull.state === 'OPEN';
  const verdict = repo.verdictOf(pull);
  const reviews = pull.reviews.map((review) => ({
    ...said(repo, review, pull),
    state: review.state,
    authorCanPushToRepository: repo.canWrite(review.by),
  }));
  const threadNode = ({ path, line, commit, isResolved, comments }) => ({
    ...{ path, isResolved, diffSide: 'RIGHT', originalLine: line, line: commit === head ? line : null },
    comments: comments.map((comment) => ({
      ...said(repo, comment, pull),
      ...{ state: 'SUBMITTED', diffHunk: comment.diffHunk, originalCommit: { oid: commit } },
    })),
  });
  return {
    __typename: 'PullRequest',
    ...said(repo, pull, pull),
    ...{ number: pull.number, url: pull.url, title: pull.title, state: pull.state, isDraft: pull.draft },
    ...{ headRefName: pull.branch, headRefOid: head, baseRefName: pull.base, updatedAt: pull.createdAt },
    isCrossRepository: pull.from !== repo,
    headRepositoryOwner: actor(pull.from.owner),
    mergeable: () => (isOpen ? (repo.mergedTree(pull) ? 'MERGEABLE' : 'CONFLICTING') : 'UNKNOWN'),
    mergeStateStatus: () =>
      isOpen ? (repo.mergedTree(pull) ? (repo.meetsRules(pull) ? 'CLEAN' : 'BLOCKED') : 'DIRTY') : 'UNKNOWN',
    reviewDecision: repo.rules.approval ? (verdict ?? 'REVIEW_REQUIRED') : null,
    latestOpinionatedReviews: verdict ? [{ state: verdict }] : [],
    autoMergeRequest: isOpen && pull.autoMerge ? { mergeMethod: pull.autoMerge } : null,
    mergeCommit: pull.mergeCommit && { oid: pull.mergeCommit },
    baseRef: () => ({ name: pull.base, target: commitNode(repo, repo.knownTip(pull.base)) }),
    commits: () => [{ commit: commitNode(repo, head) }],
    comments: pull.comments.map((comment) => said(repo, comment, pull)),
    reviews,
    reviewThreads: pull.threads.map(threadNode),
  };
}

function found(subject, kind, number) {
  if (subject) return subject;
  throw refusal('NOT_FOUND', `Could not resolve to ${kind} with the number of ${number}.`);
}

const openIssues = (repo, labels = []) =>
  repo.issues
    .filter(({ state, ...issue }) => state === 'OPEN' && labels.every((label) => issue.labels.includes(label)))
    .toReversed();

function repositoryNode(repo) {
  const issue = (number) => repo.issues.find((each) => each.number === number);
  const pull = (number) => repo.pulls.find((each) => each.number === number);
  return {
    ...{ id: idOf(repo), name: repo.name, owner: actor(repo.owner), url: repo.url, hasIssuesEnabled: true },
    ...{ squashMergeAllowed: true, mergeCommitAllowed: true, rebaseMergeAllowed: false },
    viewerPermission: repo.permissions[VIEWER] ?? 'READ',
    defaultBranchRef: { name: repo.defaultBranch },
    issue: ({ number }) => issueNode(repo, found(issue(number), 'an Issue', number)),
    pullRequest: ({ number }) => pullNode(repo, found(pull(number), 'a PullRequest', number)),
    issueOrPullRequest: ({ number }) =>
      pull(number)
        ? pullNode(repo, pull(number))
        : issueNode(repo, found(issue(number), 'an issue or pull request', number)),
    issues: () => openIssues(repo).map((each) => issueNode(repo, each)),
    pullRequests: ({ headRefName, states }) =>
      repo.pulls
        .filter(({ branch, state }) => (headRefName ?? branch) === branch && (states?.includes(state) ?? true))
        .map((each) => pullNode(repo, each))
        .reverse(),
    collaborators({ login }) {
      if (!repo.canWrite(VIEWER)) throw refusal('FORBIDDEN', 'Must have push access to view repository collaborators.');
      return login in repo.permissions ? [{ ...actor(login), edge: { permission: repo.permissions[login] } }] : [];
    },
  };
}

export function rootOf(repos: readonly HostedRepository[]) {
  function named(path) {
    const repo = repos.find((each) => idOf(each) === path);
    if (repo) return repo;
    throw refusal('NOT_FOUND', `Could not resolve to a Repository with the name '${path}'.`);
  }
  const pullWith = (id) =>
    repos.flatMap((repo) => repo.pulls.map((pull) => ({ repo, pull }))).find(({ pull }) => pull.id === id);

  return {
    viewer: actor(VIEWER),
    repository: ({ owner, name }) => repositoryNode(named(`${owner}/${name}`)),
    search({ query }) {
      const terms = [...query.matchAll(/(?:(\w+):)?(?:"([^"]*)"|([^\s()]+))/g)].map(([, key, quoted, bare]) => [
        key,
        quoted ?? bare,
      ]);
      const valuesOf = (wanted) => terms.filter(([key]) => key === wanted).map(([, value]) => value);
      const repo = named(valuesOf('repo')[0]);
      const hits = openIssues(repo, valuesOf('label')).filter(({ title, body }) =>
        valuesOf(undefined).every((word) => `${title} ${body}`.toLowerCase().includes(word.toLowerCase())),
      );
      return Object.assign(
        hits.map((issue) => issueNode(repo, issue)),
        { extra: { issueCount: hits.length } },
      );
    },

    createPullRequest({ input: { repositoryId, headRefName, baseRefName: base, title, body, draft } }) {
      const repo = named(repositoryId);
      const [branch, owner = repo.owner] = headRefName.split(':').reverse();
      const pull = repo.openPull({ from: named(`${owner}/${repo.name}`), branch, base, title, body, draft });
      return { pullRequest: pullNode(repo, pull) };
    },
    addComment({ input: { subjectId, body } }) {
      const { repo, pull } = pullWith(subjectId);
      return { commentEdge: { node: said(repo, repo.comment(pull, VIEWER, body), pull) } };
    },
    enablePullRequestAutoMerge({ input: { pullRequestId, mergeMethod } }) {
      const { repo, pull } = pullWith(pullRequestId);
      if (repo.meetsRules(pull)) throw refusal('UNPROCESSABLE', 'Pull request Pull request is in clean status');
      pull.autoMerge = mergeMethod;
      return {};
    },
    mergePullRequest({ input: { pullRequestId, mergeMethod, expectedHeadOid } }) {
      const { repo, pull } = pullWith(pullRequestId);
      if (expectedHeadOid && expectedHeadOid !== repo.headOf(pull))
        throw refusal('UNPROCESSABLE', 'Head branch was modified.');
      if (!repo.meetsRules(pull)) throw refusal('UNPROCESSABLE', 'Repository rule violations found');
      repo.merge(pull, mergeMethod);
      return {};
    },
  };
}
