import type { Command } from 'commander';
import { oneLine } from '../../base/text';
import { replayLog } from '../../host/replay';
import { jsonOption, type JsonOption } from '../arguments';
import { withApi } from '../engine';
import { interrupted } from '../exit';
import { print, printJsonLine } from '../output';

async function replay(file: string, { agent, json }: JsonOption & { agent: string }): Promise<void> {
  for await (const line of await replayLog(agent, file, () => withApi((api) => api.settings()))) {
    interrupted.throwIfAborted();
    const { t, activity, evidence, resetsAt } = line;
    const why = oneLine(evidence, 200) + (resetsAt ? ` (resets at ${resetsAt})` : '');
    if (json) printJsonLine(line);
    else print(`${t.toFixed(2).padStart(9)}s  ${activity.padEnd(10)}  `, [why, 'dim']);
  }
}

export function addReplayCommand(program: Command): void {
  program
    .command('replay')
    .description('run the detector over a log, and print each change of activity')
    .argument('<file>', 'a log in the asciicast v2 format, as `drover logs --files` lists them')
    .requiredOption('--agent <name>', 'claude, codex, gemini, generic or a profile')
    .addOption(jsonOption('print a change a line, as JSON'))
    .action(replay);
}
