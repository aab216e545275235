import assert from 'node:assert/strict';
import { findingsOf } from '../../src/core/report/diagnosis';

const claude = {
  title: 'Claude Code',
  path: '/bin/claude',
  version: '2.1.3',
  testedVersion: '2.1.3',
  keyVariables: [],
};

function findings(subject, { agent = {}, git = { version: '2.39.5' } }) {
  const all = findingsOf({ agents: [{ ...claude, ...agent }], git, home: '/state' });
  return all.filter((finding) => finding.subject === subject).map(({ level, text }) => `${level}: ${text}`);
}

describe("the doctor's findings", () => {
  it('tell a tested version from any other', () => {
    assert.deepEqual(findings('Claude Code', {}), ['ok: Version 2.1.3, which Drover was tested with.']);
    assert.deepEqual(findings('Claude Code', { agent: { version: '2.1.30' } }), [
      'warning: Version 2.1.30. Drover was tested with 2.1.3.',
    ]);
  });

  it('count a missing agent as an error only if it is the default', () => {
    const agent = { path: undefined, problem: 'Install it.' };
    assert.deepEqual(findings('Claude Code', { agent }), ['absent: Install it.']);
    assert.deepEqual(findings('Claude Code', { agent: { ...agent, isDefault: true } }), ['error: Install it.']);
  });

  it('warn of a key that changes who pays', () => {
    const [, warning] = findings('Claude Code', { agent: { keyVariables: ['ANTHROPIC_API_KEY'] } });
    assert.match(warning, /^warning: ANTHROPIC_API_KEY is set/);
  });

  it('require git 2.38', () => {
    const versions = ['1.99.0', '2.9.5', '2.37.1 (Apple Git-137.1)', '2.38.0.windows.1', '3.0.0'];
    const levels = versions.map((version) => findings('git', { git: { version } })[0].split(':')[0]);
    assert.deepEqual(levels, ['error', 'error', 'error', 'ok', 'ok']);
  });
});
