import { Argument, type Command } from 'commander';
import { oneLine } from '../../base/text';
import { taskStates } from '../../core/task/task';
import { foldersFor } from '../arguments';
import { withApi } from '../engine';
import { EXIT } from '../exit';
import { print, write } from '../output';

/** Each hands the words before the cursor to `drover complete`, and falls back on file names if that offers nothing. */
const SCRIPTS: Readonly<Record<string, string>> = {
  bash: `_drover() {
  local IFS=$'\\n'
  COMPREPLY=($(compgen -W "$(drover complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f 1)" -- "$2"))
}
complete -o default -F _drover drover
`,
  zsh: `_drover() {
  local -a offers
  offers=(\${(f)"$(drover complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  offers=(\${offers/$'\\t'/:})
  if (( $#offers )); then _describe drover offers; else _files; fi
}
compdef _drover drover
`,
  fish: `function __drover_offers
  set -l token (commandline -ct)
  drover complete -- (commandline -opc)[2..] "$token" 2>/dev/null
  or __fish_complete_path "$token"
end
complete -c drover -f -a '(__drover_offers)'
`,
};

const MAX_TASKS = 200;

type Offer = readonly [word: string, description?: string];

const words = (choices: readonly string[] = []): Offer[] => choices.map((choice) => [choice]);

const taskOffers = (command: Command) =>
  withApi(async (api) => {
    const shelf = command.name() === 'restore' ? 'removed' : command.name() === 'unarchive' ? 'archived' : 'none';
    const tasks = await api.list({ folders: foldersFor({}), shelves: [shelf], limit: MAX_TASKS, rescan: false });
    return tasks.map(({ id, state, title }): Offer => [id, `${state}: ${oneLine(title, 60)}`]);
  });

const agentOffers = () => withApi(async (api) => (await api.agents()).map(({ name, title }): Offer => [name, title]));

/** The shell expands what is offered, so a name that is more than a plain word is left out. */
const scriptOffers = (task: string) =>
  withApi(async (api) =>
    Object.entries((await api.get({ task })).workspace.repos[0]?.settings.scripts ?? {}).filter(([name]) =>
      /^[\w.-]+$/.test(name),
    ),
  );

/** What can stand for the last word, which is the one being typed. */
async function offersFor(command: Command, typed: readonly string[]): Promise<Offer[]> {
  const [before, last = ''] = [typed.slice(0, -1), typed.at(-1)];
  const help = command.createHelp();
  const inner = command.commands.find((each) => each.name() === before[0]);
  if (inner) return offersFor(inner, typed.slice(1));

  const takingValue = (word?: string) => command.options.find(({ long, required }) => required && long === word);
  const option = takingValue(before.at(-1));
  if (option?.long === '--agent' || option?.long === '--reviewer') return agentOffers();
  if (option) return words(option.long === '--state' ? taskStates : option.argChoices);
  if (last.startsWith('-'))
    return help.visibleOptions(command).map(({ long = '', description }) => [long, description]);
  if (command.commands.length > 0)
    return help.visibleCommands(command).map((each) => [each.name(), each.description()]);

  const given = before.filter((word, at) => !word.startsWith('-') && !takingValue(before[at - 1]));
  const all = command.registeredArguments;
  const argument = all[given.length] ?? all.find(({ variadic }) => variadic);
  if (argument?.name() === 'script') return scriptOffers(given[0] ?? '');
  return argument?.name() === 'id' ? taskOffers(command) : words(argument?.argChoices);
}

export function addCompletionCommands(program: Command): void {
  program
    .command('completion')
    .description('print the script that has a shell complete commands, flags and ids')
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .action((shell: string) => write(SCRIPTS[shell] ?? ''));

  program
    .command('complete', { hidden: true })
    .argument('[words...]')
    .action(async (typed: string[]) => {
      const offers = await offersFor(program, typed);
      for (const [word, description] of offers) print(word, description ? `\t${oneLine(description, 200)}` : '');
      if (offers.length === 0) process.exitCode = EXIT.failed;
    });
}
