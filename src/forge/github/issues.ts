import * as z from 'zod';
import { oneLine } from '../../base/text';
import type { IssueContent, IssueSummary } from '../../core/forge/issue';
import type { IssueQuery } from '../../engine/ports/forge';
import type { Remote } from '../../engine/ports/git';
import { addressOf, pathOf, repositoryOf } from './addresses';
import { AUTHORED, authoredSchema, authorsOf } from './authors';
import { MAX_PAGES, PAGE_INFO, pageOf, type Gh } from './gh';

const listSchema = z.array(
  z.object({
    number: z.number(),
    url: z.string(),
    title: z.string(),
    author: z.object({ login: z.string() }).nullable(),
    labels: z.array(z.object({ name: z.string() })).nullable(),
  }),
);

export async function listIssues(gh: Gh, query: IssueQuery, signal: AbortSignal): Promise<IssueSummary[]> {
  const { labels, search, limit } = query;
  const args = [
    ...['issue', 'list', '--state=open', `--limit=${limit}`, '--json=number,url,title,author,labels'],
    // gh reads the flag as a line of CSV.
    ...labels.map((label) => `--label="${label.replaceAll('"', '""')}"`),
    ...(search ? [`--search=${search}`] : []),
  ];
  const found = await gh.json(args, listSchema, { doing: 'list the issues', signal });
  return found.map((issue) => ({
    ...issue,
    author: issue.author?.login ?? 'ghost',
    labels: (issue.labels ?? []).map(({ name }) => name),
  }));
}

const ISSUE = `query Issue($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      url state title body ${AUTHORED}
      comments(first: 50, after: $after) { nodes { body isMinimized ${AUTHORED} } ${PAGE_INFO} }
    }
  }
}`;

const issueSchema = z.object({
  repository: z.object({
    issue: authoredSchema.extend({
      url: z.string(),
      state: z.string(),
      title: z.string(),
      body: z.string(),
      comments: pageOf(authoredSchema.extend({ body: z.string(), isMinimized: z.boolean() })),
    }),
  }),
});

export async function readIssue(gh: Gh, written: string, remotes: readonly Remote[], signal: AbortSignal) {
  const call = { doing: `read the issue ${oneLine(written, 200)}`, signal };
  const isNumber = /^\d+$/.test(written);
  const { url } = isNumber
    ? await gh.json(['issue', 'view', written, '--json=url'], z.object({ url: z.string() }), call)
    : { url: written };
  const address = addressOf(url, 'issues');
  if (!address) throw gh.failure(call, `${oneLine(url, 200)} is not an issue.`);
  const { host, owner, name, number } = address;
  const own = remotes.flatMap((remote) => repositoryOf(remote) ?? []);
  // gh would send an enterprise's token to any host that it is given.
  if (!isNumber && !['github.com', gh.environment.GH_HOST, ...own.map((each) => each.host)].includes(host))
    throw gh.failure(call, `no remote of this repository is on ${host}. Set GH_HOST if that is your GitHub.`);

  const readPage = async (after: string | null) => {
    const variables = { owner, name, number, after };
    return (await gh.graphql({ ...call, host, query: ISSUE, variables, schema: issueSchema })).data.repository.issue;
  };
  const issue = await readPage(null);
  const comments = [...issue.comments.nodes];
  for (let { pageInfo } = issue.comments, pages = 1; pageInfo.hasNextPage && pages < MAX_PAGES; pages++) {
    const page = (await readPage(pageInfo.endCursor)).comments;
    comments.push(...page.nodes);
    pageInfo = page.pageInfo;
  }

  const shown = comments.filter(({ isMinimized }) => !isMinimized);
  const authorOf = await authorsOf(gh, address, [issue, ...shown], signal);
  const isHere = own.filter((each) => pathOf(each) === pathOf(address));
  const isOnlyOne = isNumber || (isHere.length > 0 && isHere.length === own.length);
  return {
    number,
    url: issue.url,
    reference: isOnlyOne ? `#${number}` : `${owner}/${name}#${number}`,
    isOpen: issue.state === 'OPEN',
    isForeign: !isNumber && !isHere.some((each) => each.host === host || !each.host.includes('.')),
    title: issue.title,
    body: issue.body,
    author: authorOf(issue),
    comments: shown.map((comment) => ({ author: authorOf(comment), text: comment.body })),
  } satisfies IssueContent;
}
