// Getting a repository ready for a night: its settings, and a trial of them.
import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Command } from 'commander';
import type { Api } from '../../api/api';
import { followPreflight } from '../../api/follow-preflight';
import { hasCode } from '../../base/errors';
import { scoped } from '../../base/scope';
import { verdictOf, type PreflightFinding } from '../../core/report/preflight';
import { CONFIG_FILE } from '../../core/task-file/config-file';
import type { ProposedSetting } from '../../core/workspace/proposal';
import { foldersFor, jsonOption, readSource, type JsonOption } from '../arguments';
import { askChoice, askYesOrNo, isSomeoneThere } from '../ask';
import { withApi } from '../engine';
import { EXIT, interrupted, unlessInterrupted } from '../exit';
import { aligned, indented, print, printJson, render, tell } from '../output';
import { LEVEL_COLOURS } from '../wording';

/** A script that happens to have a terminal must not wait for ever at an offer. */
const OFFER_WAIT_MS = 30_000;

/** Says whether it did. Another command may have written the file meanwhile. */
async function writeSettings(root: string, text: string, replace: boolean): Promise<boolean> {
  const path = join(root, CONFIG_FILE);
  await mkdir(dirname(path), { recursive: true });
  try {
    await writeFile(path, text, { flag: replace ? 'w' : 'wx' });
    return true;
  } catch (error) {
    if (hasCode(error, 'EEXIST')) return false;
    throw error;
  }
}

/** It brings the YAML library, which every other command would pay for loading. */
const loadProposal = () => import('../../core/workspace/proposal');

async function tellProposal(settings: readonly ProposedSetting[]): Promise<void> {
  const { purposeOf, settingsText } = await loadProposal();
  tell(`\n${indented(settingsText(settings).replace(/^#.*\n/, ''))}\n`);
  for (const row of aligned(settings.map((setting) => [`  ${setting.name}`, purposeOf(setting)]))) tell(render(row));
  if (settings.length > 0) tell('');
}

const init = ({ yes = false, json }: JsonOption & { yes?: boolean }) =>
  withApi(async (api) => {
    const folder = foldersFor({})?.at(-1) ?? process.cwd();
    const [{ root, hasSettings }, settings] = await Promise.all([
      api.inspectFolder({ folder }),
      api.proposeSettings({ folder }),
    ]);
    const [path, text] = [join(root, CONFIG_FILE), (await loadProposal()).settingsText(settings)];
    const isSame = hasSettings && (await readFile(path, 'utf8').catch(() => '')) === text;
    if (!json && !isSame) {
      tell(
        settings.length > 0
          ? `Proposed for ${root}:`
          : `Nothing committed in ${root} says how to set it up or test it. Fill this in:`,
      );
      await tellProposal(settings);
    }
    const canAsk = !yes && !json && isSomeoneThere();
    const question = hasSettings ? `${CONFIG_FILE} exists. Replace it?` : `Write this to ${CONFIG_FILE}?`;
    const wanted = !isSame && (canAsk ? await askYesOrNo(question, !hasSettings) : yes && !hasSettings);
    const written = wanted && (await writeSettings(root, text, hasSettings));
    if (!wanted && !hasSettings && !canAsk) process.exitCode = EXIT.failed;

    if (json) printJson({ path, written, settings });
    else if (written) print(`Wrote ${path}. Next, \`drover preflight\` tries it.`);
    else if (hasSettings || wanted)
      print(`${path} ${isSame ? 'already has what Drover would propose' : 'exists, and is left as it is'}.`);
    else
      tell(canAsk ? 'Nothing was written.' : 'Nothing was written, since there is no terminal to ask at. Add --yes.');
  });

/** Before a repository's first tasks, if it has no settings and its files suggest some. It asks only if `mayAsk`. */
export async function offerSetUp(api: Api, mayAsk: boolean): Promise<void> {
  const folders = foldersFor({});
  const folder = folders?.[0];
  if (folder === undefined || existsSync(join(folder, CONFIG_FILE))) return;
  if ((await api.list({ folders, shelves: ['none', 'archived', 'removed'], limit: 1, rescan: false })).length > 0)
    return;
  // Queueing says what is wrong with the folder.
  const { setup, check } = (await api.inspectFolder({ folder }).catch(() => undefined))?.proposal ?? {};
  if (setup === undefined && check === undefined) return;
  const lack = `This repository has no ${CONFIG_FILE}, so its tasks get no setup, and only a check of their own.`;
  if (!mayAsk || !isSomeoneThere()) return tell(`${lack} \`drover init\` proposes one.`);

  const settings = await api.proposeSettings({ folder });
  tell(`${lack} Drover proposes:`);
  await tellProposal(settings);
  const wanted = await scoped(interrupted, (scope) => {
    const timer = setTimeout(() => scope.end(), OFFER_WAIT_MS);
    return askYesOrNo('Write this first?', true, scope.signal).finally(() => clearTimeout(timer));
  });
  if (!wanted) tell('Going on without it.');
  else if (await writeSettings(folder, (await loadProposal()).settingsText(settings), false))
    tell(`Wrote ${join(folder, CONFIG_FILE)}.`);
}

async function preflight(file: string | undefined, { json }: JsonOption): Promise<void> {
  const source = file === undefined ? undefined : await unlessInterrupted(readSource(file));
  await withApi(async (api) => {
    let [shown, lastDoing] = [0, ''];
    function show({ findings, doing = lastDoing }: { findings: readonly PreflightFinding[]; doing?: string }): void {
      for (const { level, subject, text, output } of json ? [] : findings.slice(shown)) {
        print([level.padEnd(9), LEVEL_COLOURS[level]], [`${subject}: `, 'bold'], text);
        if (output) print([indented(output).replace(/^(?=.)/gm, ' '.repeat(9)), 'dim']);
      }
      if (doing !== lastDoing && process.stderr.isTTY) tell(`${doing}…`);
      [shown, lastDoing] = [findings.length, doing];
    }
    const ask = isSomeoneThere() && file !== '-' ? askChoice : undefined;
    const result = await followPreflight(api, { folder: process.cwd(), source }, { show, ask }, interrupted);
    show(result);
    if (json) printJson(result);
    else print(`\n${verdictOf(result)}`);
    if (!result.ok) process.exitCode = EXIT.failed;
  });
}

export function addSetUpCommands(program: Command): void {
  program
    .command('init')
    .description(`propose this repository's setup, check and sandbox, and write them to ${CONFIG_FILE}`)
    .option('-y, --yes', 'write it without asking, unless the file exists')
    .addOption(jsonOption())
    .action(init);

  program
    .command('preflight')
    .summary('try now what a night will need')
    .description(
      'Try the setup, each agent and its login, the commit hooks, signing and the check, in a scratch workspace.\n' +
        'Exits with 1 if a task, the setup or the check could not run, and 2 for a bad file.',
    )
    .argument('[file]', "a task file; by default the queued tasks and the repository's defaults")
    .addOption(jsonOption())
    .action(preflight);
}
