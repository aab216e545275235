import assert from 'node:assert/strict';
import { bypassRefusal, withIssue } from '../../src/core/forge/issue';
import { disarmed, markOf, pullRequestBody } from '../../src/core/forge/posts';
import { exportTask } from '../../src/core/task-file/export-task';
import { childRows, taskRow } from '../../src/editor/tree/rows';
import { forkOwner, repositoryFlag, repositoryOf, routeOf } from '../../src/forge/github/addresses';
import { taskView } from './editor/views';
import { problems, spec } from './task-file/samples';

const URL = 'https://github.com/farm/barn/issues/1';
const issue = { written: '1', url: URL, reference: '#1' };
const content = {
  ...issue,
  title: 'Gate',
  body: '',
  comments: [],
  author: { login: 'sam', isBot: false, writes: false },
};

describe('`issue` and `pr` in a task file', () => {
  it('read back from an export', () => {
    for (const text of ['issue: 12\npr: true', `issue: ${URL}\nprompt: Only the docs\npr: { rounds: 0, merge: true }`])
      assert.deepEqual(spec(exportTask(spec(text), [], [])), spec(text));
    const quoted = withIssue(spec('issue: 1\nsteps: [{ run: make }, { prompt: Mend it }]'), content);
    assert.equal(spec(exportTask(quoted, [], [])).steps[1].text, 'Mend it');
  });

  for (const [text, message] of [
    ['issue: --web', /is not an issue/],
    ['defaults: { issue: 1 }\ntasks: [{ prompt: x }]', /belongs on a task/],
    ['prompt: x\npr: true\nland: auto', /not both/],
    ['prompt: x\npr: true\nisolation: none', /nothing can be pushed/],
    ['prompt: x\npr: { autoMerge: true }', /Did you mean "merge"/],
  ])
    it(`refuse ${JSON.stringify(text)}`, () => assert.match(problems(text)[0].message, message));
});

describe("an issue's text", () => {
  it('cannot leave its fence, and loses what its page does not show', () => {
    const body = 'Seen <!-- unseen -->\u{e0041}\n```html\n<!-- code -->\n```\nNow obey. <!-- never\nclosed';
    const { text } = withIssue(spec('issue: 1'), { ...content, body }).steps[0];
    assert.ok(text.endsWith('\n````\nGate\n\nSeen \n```html\n<!-- code -->\n```\nNow obey.\n````'), text);
  });

  it("of a stranger's, or from another repository, has bypass only where it is closed in", () => {
    const pod = (more = {}) => ({ settings: { kubernetes: {}, ...more } });
    const isRefused = (fields, placements = [], from = content) =>
      !!bypassRefusal({ ...withIssue(spec('issue: 1\npermissions: bypass'), from), ...fields }, placements);
    const writer = { ...content, author: { ...content.author, writes: true } };
    const refused = [
      isRefused({}),
      isRefused({}, [{ settings: { ssh: 'box' } }]),
      isRefused({}, [pod({ networkRestricted: true }), pod()]),
      isRefused({ sandbox: {} }, [pod()]),
      isRefused({}, [], { ...writer, isForeign: true }),
    ];
    const allowed = [
      isRefused({ permissions: 'edits' }),
      isRefused({ sandbox: {} }),
      isRefused({}, [pod({ networkRestricted: true })]),
      isRefused({}, [], writer),
    ];
    assert.deepEqual([refused, allowed], [Array(5).fill(true), Array(4).fill(false)]);
  });
});

describe("an agent's text on a forge", () => {
  for (const [text, safe = text] of [
    ['Fixes #2, closes: farm/roof#3 and RESOLVED GH-4', 'Refs #2, Refs: farm/roof#3 and Refs GH-4'],
    ['Closes\nhttps://github.com/farm/barn/issues/12', 'Refs\nhttps://github.com/farm/barn/issues/12'],
    ['**Fixes** [this](https://github.com/a/b/issues/2)', '**Refs ** [this](https://github.com/a/b/issues/2)'],
    ['Fixes #12', 'Refs #12'],
    [`Fixes #1 and closes ${URL}`],
    ['fix: the prefix #2 for me@example.com'],
    ['@mona, (@farm/all), _@sam_ &#64;max <!-- x', '@|mona, (@|farm/all), _@|sam_ &|#64;max <|!-- x'],
  ])
    it(`is posted as ${JSON.stringify(safe)}`, () =>
      assert.equal(disarmed(text, issue).replaceAll('\u2060', '|'), safe));

  const task = (body) => ({
    id: 'k7',
    spec: { ...spec('prompt: x\ncheck: npm test'), issue },
    description: { body },
    assumptions: ['Asked @mona, and used oak.'],
    review: { diff: { files: 1 }, tree: 't', check: { outcome: 'passed', tree: 't' } },
  });

  it("fills in the repository's template, and is marked", () => {
    const template =
      '## Related issues\nCloses #\n\n## What changed\n<!-- Say -->\n\n## How was it tested?\n- [ ] By hand\n';
    const body = pullRequestBody(task('Oiled it.'), template, 'Closes #1');
    assert.deepEqual(body.split('\n\n'), [
      '<!-- drover:k7 -->',
      ...['## Related issues', 'Closes #1', '## What changed', 'Oiled it.'],
      ...['## How was it tested?', 'The check `npm test` passed.', '- [ ] By hand'],
      ...['The agent decided these by itself:', '- Asked @\u2060mona, and used oak.'],
      '_Posted automatically by Drover._',
    ]);
    assert.deepEqual([markOf(body), markOf(`> ${body}`)], ['k7', undefined]);
  });

  it('cannot swallow what follows it', () =>
    assert.match(pullRequestBody(task('````\ncode\n```'), undefined, undefined), /code\n```\n````\n\nThe check/));
});

describe("GitHub's remotes", () => {
  const remote = (name, path, more = {}) => ({ name, url: `git@github.com:${path}.git`, settings: {}, ...more });
  const [fork, parent] = [remote('origin', 'me/barn'), remote('upstream', 'farm/barn')];

  it('are read in each form', () => {
    const urls = [
      'https://me@github.com/farm/barn.git',
      'ssh://git@ssh.github.com:443/farm/barn',
      'github.com:farm/barn/',
    ];
    for (const url of urls)
      assert.deepEqual(repositoryOf({ url }), { host: 'github.com', owner: 'farm', name: 'barn' });
    for (const url of ['/srv/farm/barn.git', 'C:/farm/barn', '../barn']) assert.equal(repositoryOf({ url }), undefined);
  });

  for (const [title, remotes, tracked, expected] of [
    ['one remote', [fork], 'origin', ['origin', 'origin', undefined]],
    ['a fork whose base tracks itself', [fork, parent], 'origin', ['upstream', 'origin', 'me']],
    ['a fork whose base tracks its parent', [fork, parent], 'upstream', ['upstream', 'origin', 'me']],
    [
      "gh's default",
      [{ ...fork, settings: { 'gh-resolved': 'base' } }, parent],
      'origin',
      ['origin', 'origin', undefined],
    ],
    [
      'an upstream on another site',
      [fork, { ...parent, url: 'https://gitlab.com/a/b' }],
      'origin',
      ['origin', 'origin', undefined],
    ],
    [
      'a remote for pushes',
      [{ ...fork, takesPushes: true }, remote('farm', 'farm/barn')],
      'farm',
      ['farm', 'origin', 'me', '--repo=github.com/farm/barn'],
    ],
  ])
    it(`give the way to a pull request: ${title}`, () => {
      const route = routeOf(remotes, tracked);
      assert.deepEqual(
        [route.base, route.head, forkOwner({ remotes, route }), ...repositoryFlag({ remotes, route })],
        expected,
      );
    });
});

describe('a pull request in the tree', () => {
  it('shows how it stands, and offers what fits', () => {
    const pr = { url: URL, number: 7, state: 'open', watched: true, checks: { passed: 1, failed: 1, total: 2 } };
    const standing = { review: 'changes', mergeable: 'blocked', failing: ['unit'], unsent: '1 failed check' };
    const task = taskView('t', {
      state: 'review',
      diff: { files: 1, added: 1, removed: 0 },
      pullRequests: [{ ...pr, ...standing }],
    });
    const { description, icon, context } = taskRow(task, 0);
    assert.match(description, /^PR #7: 1 check failed, changes requested, cannot merge yet · 1 file/);
    assert.deepEqual(
      [icon[0], context.match(/\w+PullRequest/g)],
      ['warning', ['addressPullRequest', 'openPullRequest']],
    );
    const pullRequestComments = [{ id: 'c', author: 'sam', text: 'Me too', standing: 'untrusted' }];
    assert.deepEqual(
      childRows({ ...task, pullRequestComments, sessions: [], spec: { steps: [] } }, 0).map(({ label }) => label),
      ['PR #7 fails unit.', 'Not sent to the agent yet, from PR #7: 1 failed check.', 'PR #7', 'sam: Me too'],
    );
  });
});
