// Wine has no PowerShell. The one for Linux reads the same language, though it has neither CIM nor kernel32.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findPowerShell } from '../../scripts/programs/powershell.js';
import { statusCommand } from '../../src/agents/claude/launch';
import { hookCommandFor } from '../../src/keeper/platform';
import { processQuery } from '../../src/processes/process-table';
import { sleepInhibitor } from '../../src/system/system';
import { bareEnvironment, scratch, writeFiles } from '../support/scratch';
import { describeSystem } from './describe-system';

const program = await findPowerShell().catch((error) => error);
const OFFLINE = { POWERSHELL_TELEMETRY_OPTOUT: '1', POWERSHELL_UPDATECHECK: 'Off' };

const needsPowerShell = { needs: 'PowerShell', probe: () => assert.ok(typeof program === 'string', program) };

describeSystem('what Drover gives to PowerShell', needsPowerShell, () => {
  const bin = scratch('bin');

  function pwsh(args, input = '') {
    const env = bareEnvironment(OFFLINE);
    env.PATH = [dirname(program), env.PATH, bin].join(':');
    return spawnSync(program, args, { env, input, encoding: 'utf8' });
  }
  const run = (script, input) => pwsh(['-NoProfile', '-NonInteractive', '-Command', script], input);

  it('runs the hook of a home whose path needs quotes, with its input and its reply', () => {
    writeFiles(bin, { 'drover-hook.cmd': '#!/bin/sh\necho "$@" "$(cat)"\n' });
    chmodSync(join(bin, 'drover-hook.cmd'), 0o755);
    const { stdout, stderr } = run(`${hookCommandFor('win32', 'C:\\Users\\Zoë Lee')} hold codex`, '{"ask":"Zoë?"}');
    assert.equal(stdout, 'hold codex {"ask":"Zoë?"}\n', stderr);
  });

  it("gives Claude Code's status to the hook, and then to the user's own status line", () => {
    writeFiles(bin, { 'own-hook': '#!/bin/sh\necho "$@" "$(cat)"\n' });
    chmodSync(join(bin, 'own-hook'), 0o755);
    for (const theirs of ['own-hook theirs', '"theirs " + "$input".Trim()']) {
      const { stdout, stderr } = run(statusCommand('own-hook', theirs, 'powershell'), '{"cwd":"Zoë"}');
      assert.equal(stdout, 'note status {"cwd":"Zoë"}\ntheirs {"cwd":"Zoë"}\n', stderr);
    }
  });

  it('reads the hook of a plain home as a command', () => {
    const line = `${hookCommandFor('win32', 'C:\\Users\\ann')} hold codex`;
    const { stdout, stderr } = run(`{ ${line} }.Ast.EndBlock.Statements.PipelineElements.GetCommandName()`);
    assert.equal(stdout, 'C:/Users/ann/hooks/drover-hook.cmd\n', stderr);
  });

  it('lists the processes that have a start, and fails if the query does', () => {
    const list = (body) =>
      run(
        `function Get-CimInstance { [CmdletBinding()] param($Class, $Filter) ${body} }; ${processQuery('ProcessId > 0')}`,
      );
    const row = (id, start) => `[pscustomobject]@{ ProcessId = ${id}; ParentProcessId = 4; CreationDate = ${start} }`;
    const { stdout, stderr } = list(`${row(8, '$null')}; ${row(12, '[datetime]::UnixEpoch')}`);
    assert.equal(stdout, '12 4 116444736000000000\n', stderr);
    assert.equal(list("Write-Error 'Access denied'").status, 1);
  });

  it('compiles the script that keeps Windows awake, and gets as far as its call', () => {
    const { stderr } = pwsh(sleepInhibitor('win32').slice(1));
    assert.match(stderr, /Exception calling "SetThreadExecutionState"/);
  });
});
