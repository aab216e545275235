import type { Command } from 'commander';
import { DroverError, messageOf } from '../../base/errors';
import { oneLine } from '../../base/text';
import { findingsOf } from '../../core/report/diagnosis';
import { reportMarkdown } from '../../core/report/markdown';
import { queueFinding } from '../../core/scheduling/dispatchers';
import { settingsSchema, type Settings } from '../../core/settings';
import { suggest } from '../../core/task-file/problem';
import { replayLog } from '../../host/replay';
import { allOption, foldersFor, jsonOption, wholeNumber, type JsonOption } from '../arguments';
import { tellIfStalled, withApi } from '../engine';
import { EXIT, interrupted } from '../exit';
import { flushed, isBacklogged, print, printJson, printJsonLine, printTable, sayingIfSlow, toJson } from '../output';
import { LEVEL_COLOURS } from '../wording';

const report = (options: JsonOption & { all?: boolean; hours?: number }) =>
  withApi(async (api) => {
    const found = await api.report({ folders: foldersFor(options), hours: options.hours });
    if (options.json) printJson(found);
    else print(reportMarkdown(found).trimEnd());
  });

const doctor = ({ json }: JsonOption) =>
  withApi(async (api) => {
    const diagnosis = await sayingIfSlow('Trying each agent, the sandbox and the executors', api.doctor());
    const findings = [...findingsOf(diagnosis), queueFinding(await api.queue())];
    if (findings.some(({ level }) => level === 'error')) process.exitCode = EXIT.failed;
    if (json) return printJson({ ...diagnosis, findings });
    printTable(
      findings.map(({ level, subject, text, path }) => [
        [level, LEVEL_COLOURS[level]],
        subject,
        path ? `${text} (${path})` : text,
      ]),
    );
  });

const pause = (paused: boolean) =>
  withApi(async (api) => {
    await api.pauseQueue({ paused });
    print(paused ? 'The queue is paused. Running tasks go on.' : 'The queue is no longer paused.');
    if (!paused) await tellIfStalled(api, await api.list({ states: ['queued'], limit: 1, rescan: false }));
  });

const tryHeld = () =>
  withApi(async (api) => {
    const { holds } = await api.queue();
    await api.releaseHolds();
    const isAtLimit = holds.some(({ untilMs }) => untilMs !== undefined);
    print(isAtLimit ? 'One task of each held account tries again now.' : 'No account is waiting for a limit to reset.');
    await tellIfStalled(api, await api.list({ states: ['queued'], limit: 1, rescan: false }));
  });

/** With or without the `drover.` that it has in the editor. */
function settingNamed(written: string): keyof Settings {
  const names = settingsSchema.keyof().options;
  const bare = written.replace(/^drover\./, '');
  const name = names.find((each) => each === bare);
  if (name) return name;
  throw new DroverError('invalid_settings', `There is no setting "${written}". ${suggest(bare, names)}`);
}

/** Text that is not meant as JSON goes to the engine as it is, which then says what the setting takes. */
function valueFor(name: keyof Settings, text: string): unknown {
  if (typeof settingsSchema.parse({})[name] === 'string') return text;
  try {
    return JSON.parse(text);
  } catch (error) {
    if (/^\s*[[{]/.test(text)) throw new DroverError('invalid_settings', `That is not JSON: ${messageOf(error)}.`);
    return text;
  }
}

const shown = (value: unknown) => (typeof value === 'string' ? value : toJson(value));

const getSetting = (written: string | undefined, { json }: JsonOption) =>
  withApi(async (api) => {
    const settings = await api.settings();
    const value = written === undefined ? settings : settings[settingNamed(written)];
    if (json) printJson(value);
    else if (written !== undefined) print(shown(value));
    else printTable(Object.entries(settings).map(([name, each]) => [name, shown(each)]));
  });

async function setSetting(written: string, text?: string): Promise<void> {
  const name = settingNamed(written);
  const value = text === undefined ? null : valueFor(name, text);
  const settings = await withApi((api) => api.configure({ settings: { [name]: value } }));
  printTable([[name, shown(settings[name])]]);
}

async function replay(file: string, { agent, json }: JsonOption & { agent: string }): Promise<void> {
  for await (const line of await replayLog(agent, file, () => withApi((api) => api.settings()))) {
    if (isBacklogged()) await flushed();
    interrupted.throwIfAborted();
    const { t, activity, evidence, resetsAt } = line;
    const why = oneLine(evidence, 200) + (resetsAt ? ` (resets at ${resetsAt})` : '');
    if (json) printJsonLine(line);
    else print(`${t.toFixed(2).padStart(9)}s  ${activity.padEnd(10)}  `, [why, 'dim']);
  }
}

export function addMachineCommands(program: Command): void {
  program
    .command('report')
    .description('print what happened, and what needs you, as Markdown')
    .option('--hours <n>', 'how far back to look (default: 24)', wholeNumber)
    .addOption(allOption())
    .addOption(jsonOption())
    .action(report);

  program
    .command('pause')
    .description('start no more tasks, in any repository')
    .action(() => pause(true));
  program
    .command('resume')
    .description('let queued tasks start again')
    .action(() => pause(false));

  program.command('try-held').description('let accounts that are held at a usage limit try again now').action(tryHeld);

  const config = program.command('config').description("read and change this machine's settings");
  config
    .command('get', { isDefault: true })
    .description('print one setting, or all')
    .argument('[name]')
    .addOption(jsonOption())
    .action(getSetting);
  config
    .command('set')
    .description('change a setting')
    .argument('<name>')
    .argument('<value>', 'text, a number, true or false, or JSON for a table')
    .action(setSetting);
  config
    .command('unset')
    .description('put a setting back to its default')
    .argument('<name>')
    .action((name: string) => setSetting(name));

  program
    .command('doctor')
    .description("check the agents' CLIs, git and the executors; exits with 1 if it finds an error")
    .addOption(jsonOption())
    .action(doctor);

  program
    .command('replay')
    .description('run the detector over a log, and print each change of activity')
    .argument('<file>', 'a log in the asciicast v2 format, as `drover logs --files` lists them')
    .requiredOption('--agent <name>', 'claude, codex, gemini, generic or a profile')
    .addOption(jsonOption('print a change a line, as JSON'))
    .action(replay);
}
