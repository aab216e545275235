import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { copilot } from '../../src/agents/acp/copilot';
import { Reader } from '../../src/agents/acp/reader';
import { profileRules, withPatterns } from '../../src/agents/acp/rules';
import { createAgents } from '../../src/agents/registry';
import { settingsSchema } from '../../src/core/settings';
import { localPlace } from '../../src/executors/local/local';
import { chosen, needsNobody, readForm } from '../../src/keeper/acp/requests';
import { scratch } from '../support/scratch';

const profile = (fields = {}) => settingsSchema.parse({ profiles: { mine: fields } }).profiles.mine;
const rules = profileRules('mine', profile());
const call = (kind, fields) => ({ id: 'call-1', kind, title: '', status: 'pending', paths: [], edits: [], ...fields });
const began = { kind: 'began', as: 'prompt', input: 'first' };
const ended = (fields = {}) => ({ kind: 'ended', interrupted: false, planning: false, ...fields });

/** Each event is read by an engine of its own, which has only the last one's bookmark. */
function read(events, own = rules) {
  const entries = new Map();
  let memory;
  for (const [index, event] of [{ kind: 'opened', conversation: 'c', resumed: false }, ...events].entries()) {
    const reader = new Reader(own, { cwd: '/work' }, undefined, memory && JSON.parse(JSON.stringify(memory)));
    reader.entry({ seq: index + 1, atMs: 0, type: 'acp', event });
    for (const entry of reader.drain().entries) entries.set(entry.id, entry);
    ({ memory } = reader);
  }
  return { ...memory.reading, entries: [...entries.values()] };
}

describe('an ACP session, as it is read', () => {
  const replied = (text, own = rules) => read([began, { kind: 'reply', text }, ended({ lastChunk: text })], own);

  it('gives a streamed message whole, and a tool call once, in their order', () => {
    const tool = (status, fields = {}) => ({
      kind: 'tool',
      call: call('execute', { command: 'ls', status, ...fields }),
    });
    const text = (kind, text) => ({ kind, text });
    const { entries, message } = read([
      ...[began, text('thought', 'Hm.'), text('reply', 'Let me '), text('reply', 'look.'), tool('pending')],
      ...[tool('running'), text('reply', 'One '), tool('done', { output: 'a.txt' }), text('reply', 'file.'), ended()],
    ]);
    assert.deepEqual(
      entries.map(({ kind, text, output = '' }) => `${kind}: ${text} ${output}`.trim()),
      ['thought: Hm.', 'reply: Let me look.', 'tool: Run ls a.txt', 'reply: One file.'],
    );
    assert.equal(message, 'One file.');
  });

  it('takes a reply that is an error for one, and not a reply about one', () => {
    for (const [text, kind] of Object.entries({
      'Error: Authentication failed (401)': 'login',
      'exceeded retry limit, last status: 429 Too Many Requests': 'limit',
      "You've hit your usage limit. Try again in 2 hours.": 'limit',
      'API Error: 500 Overloaded': 'api',
      '401 Unauthorized': 'login',
      'The API now returns status 401 for an invalid API key.': undefined,
      'Error handling is in place.': undefined,
      '429 tests pass.': undefined,
      'Rate limiting is added.': undefined,
    }))
      assert.equal(replied(text).trouble?.kind, kind, text);
    assert.equal(replied('Done.\nOut of hay', withPatterns(rules, { limit: 'of hay$' })).activity, 'limit');
    assert.equal(replied('It broke', withPatterns(rules, { error: 'broke' })).activity, 'error');
  });

  it('looks to stderr for a cause only where the agent gave none', () => {
    const fault = { text: 'It said nothing.', stderr: 'Retrying: status 429' };
    assert.equal(read([began, ended({ fault: { ...fault, unexplained: true } })]).activity, 'limit');
    assert.equal(read([began, ended({ fault })]).activity, 'error');
  });

  it('adds up tokens and cost by what each figure covers, across a clear', () => {
    const spend = (output, costUsd) => [
      began,
      { kind: 'context', costUsd },
      { kind: 'tokens', input: 0, output },
      ended(),
    ];
    const clear = { kind: 'opened', conversation: 'd', resumed: false, input: 'clear' };
    const events = [{ kind: 'context', costUsd: 5 }, ...spend(10, 6), ...spend(30, 8), clear, ...spend(40, 9)];
    const { outputTokens, costUsd } = read(events).usage;
    assert.deepEqual([outputTokens, costUsd, read(events, copilot).usage.outputTokens], [80, 12, 70]);
  });

  it('lets no standing permission match a command that is known only by its title', () => {
    const [ask] = read([began, { kind: 'permission', key: 'k', call: call('execute', { title: 'npm test' }) }]).asks;
    assert.deepEqual([ask.detail.text, ask.tool], ['npm test', { name: 'shell' }]);
  });
});

describe("an ACP agent's requests", () => {
  it('go ahead under "edits" only for ordinary files that are really in the workspace', () => {
    const [cwd, outside] = [scratch(), scratch()];
    mkdirSync(join(cwd, '.git'));
    symlinkSync(outside, join(cwd, 'out'), 'junction');
    symlinkSync(join(cwd, '.git'), join(cwd, 'alias'), 'junction');
    symlinkSync(join(outside, 'absent'), join(cwd, 'dangling'), 'junction');
    const setup = { folders: [cwd], allowCommands: ['npm test'] };
    const edit = (...names) => call('edit', { paths: names.map((name) => join(cwd, name)) });
    for (const name of ['a.txt', 'new/deep/a.txt', '.gitignore'])
      assert.ok(needsNobody(setup, 'edits', edit(name)), name);
    for (const names of [
      [],
      ['../a'],
      ['a', 'out/a'],
      ['dangling'],
      ['.git/config'],
      ['alias/config'],
      ['opencode.json'],
    ])
      assert.ok(!needsNobody(setup, 'edits', edit(...names)), String(names));
    for (const mode of ['ask', 'plan', 'none']) assert.ok(!needsNobody(setup, mode, edit('a.txt')), mode);
    const runs = (command) => needsNobody(setup, 'ask', call('execute', { command }));
    assert.deepEqual(['npm test', 'npm test; ls', undefined].map(runs), [true, false, false]);
  });

  it('are answered by kind, and never refused for always', () => {
    const offer = (...kinds) => kinds.map((kind, index) => ({ kind, optionId: `${index}` }));
    assert.equal(chosen(offer('allow_always', 'reject_once', 'allow_once'), true).outcome.optionId, '2');
    assert.deepEqual(chosen(offer('allow_once', 'reject_always'), false).outcome, { outcome: 'cancelled' });
  });

  it("become a question where they are a form, whose answer has the form's own values", () => {
    const properties = {
      dog: { type: 'string', title: 'Which dog?', oneOf: [{ const: 'k', title: 'Kelpie' }] },
      fields: { type: 'array', items: { enum: ['North', 'South'] } },
      sure: { type: 'boolean' },
      sheep: { type: 'integer' },
    };
    const { parts, filled } = readForm({ message: 'Tell me', requestedSchema: { properties } });
    assert.deepEqual([parts[0].text, parts[1].multiple], ['Which dog?', true]);
    const choices = [
      { labels: ['Kelpie'] },
      { labels: ['North', 'South'] },
      { labels: ['No'] },
      { labels: [], text: '12' },
    ];
    assert.deepEqual(filled(choices).content, { dog: 'k', fields: ['North', 'South'], sure: false, sheep: 12 });
  });
});

describe('a profile and ACP', () => {
  const agents = createAgents({ place: localPlace({ sessions: undefined }), logger: console });
  const get = (name, fields) => agents.get(name, settingsSchema.parse({ profiles: { [name]: fields } }));

  it('stays in its terminal if it drove a built-in name there', () => {
    assert.equal(get('opencode', { args: ['run', '{prompt}'] }).can.resume, false);
    assert.equal(get('opencode', { model: 'a/b' }).title, 'OpenCode');
    assert.equal(get('work', { extends: 'copilot', args: ['--banner'] }).title, 'Copilot CLI');
    assert.throws(() => get('work', { extends: 'claude', protocol: 'acp' }), /can extend only opencode or copilot/);
  });

  it('accepts ask and edits, and bypass only where the task is confined', () => {
    const agent = get('mine', { protocol: 'acp' });
    const accepts = (permissions, more = {}) =>
      agent.refusals({ permissions, allowTools: [], denyTools: [], args: [], ...more }).length === 0;
    assert.deepEqual(
      ['ask', 'edits', 'plan', 'auto', 'bypass'].filter((mode) => accepts(mode)),
      ['ask', 'edits'],
    );
    assert.deepEqual([accepts('bypass', { sandbox: {} }), accepts('ask', { denyTools: ['bash'] })], [true, false]);
  });
});
