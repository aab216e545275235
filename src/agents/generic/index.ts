import { join } from 'node:path';
import { lastLine, paragraphs } from '../../base/text';
import type { Ask, Reply } from '../../core/question/question';
import type { Profile } from '../../core/settings';
import type { AgentOptions } from '../../engine/ports/agents';
import type { Place } from '../../engine/ports/executor';
import type { Cli, CliLaunch, LaunchContext } from '../cli';
import { answerNotTaken, keys, paste, type Keyboard } from '../screen/keyboard';
import { screenRules } from './screen';

/** A program that does not repaint as it works gives no sign between bursts of output. */
const QUIET_MS = 1000;
/** Linux refuses an argument of 128 kB, and Windows a command line of 32 kB. */
const maxArgumentBytes = ({ platform }: Place): number => (platform === 'win32' ? 24_000 : 100_000);
const PROMPT_FILE = 'prompt.md';

/** Any other CLI, known only by what its profile says. */
export function genericCli(name: string, profile: Profile): Cli {
  const uses = (placeholder: string): boolean => profile.args.some((arg) => arg.includes(`{${placeholder}}`));
  const readScreen = screenRules(profile);
  let pastes = false;
  return {
    title: name,
    program: name,
    can: { resume: false, reportCost: false, countTokens: false },
    initFiles: [],
    keyVariables: [],
    accountVariables: [],
    refusals: (options) => refusals(name, options, uses('model')),
    launch: (start, place) => launch(profile, start, place, uses('prompt') || uses('promptFile')),
    readScreen(view) {
      pastes = view.bracketedPaste;
      return readScreen(view);
    },
    quietMs: QUIET_MS,
    typing: {
      // Where a paste is not understood, each line feed would submit a prompt of its own.
      prompt: (text) => (pastes ? paste(asText(text)) : asText(text).replace(/\s+/g, ' ')),
      commands: { clear: profile.clear, init: profile.init },
      interrupt: keys.control('c'),
    },
    answerOnScreen: answerByPattern,
  };
}

/** Most CLIs take a line that starts with one of these for a command. */
const asText = (text: string): string => text.replace(/^[!/]/, '\\$&').replace(/\\$/, '\\ ');

function refusals(name: string, options: AgentOptions, takesModel: boolean): string[] {
  const { model, permissions, allowTools, denyTools } = options;
  return [
    model !== undefined && !takesModel && `${name} cannot be given a model: add {model} to the args of its profile.`,
    permissions !== 'edits' &&
      permissions !== 'ask' &&
      !(permissions === 'bypass' && (options.sandbox ?? options.executor)) &&
      `${name} has no "${permissions}" mode that Drover knows of: pass its own flag in args.`,
    !!options.delegate && `${name} cannot be given the tool that "delegate" needs. Name another agent.`,
    allowTools.length + denyTools.length > 0 &&
      `${name} cannot be given allowTools or denyTools: pass its own flags in args.`,
  ].filter((refusal) => refusal !== false);
}

function launch(profile: Profile, start: LaunchContext, place: Place, hasPromptArg: boolean): CliLaunch {
  const { prompt, options } = start;
  const preface = paragraphs(start.guidance, options.instructions);
  const typed = prompt === undefined || (!hasPromptArg && profile.patterns.ready !== undefined);
  const text = typed ? undefined : paragraphs(preface, prompt);
  const promptFile = text && join(start.folder, PROMPT_FILE);
  const tooLong = Buffer.byteLength(text ?? '') > maxArgumentBytes(place);
  const values: Record<string, string | undefined> = {
    // A leading space keeps a prompt from being read as an option.
    prompt: tooLong ? `Read ${promptFile ?? ''} and do what it says.` : text?.replace(/^-/, ' -'),
    promptFile,
    model: options.model,
  };
  const args: string[] = [];
  for (const [index, arg] of [...profile.args, ...(hasPromptArg || typed ? [] : ['{prompt}'])].entries()) {
    const placeholders = /\{(prompt|promptFile|model)\}/g;
    if ([...arg.matchAll(placeholders)].every(([, key = '']) => values[key] !== undefined))
      args.push(arg.replace(placeholders, (_, key: string) => values[key] ?? ''));
    // An option goes along with the value that is missing.
    else if (arg.startsWith('{') && profile.args[index - 1] === args.at(-1) && args.at(-1)?.startsWith('-')) args.pop();
  }
  return {
    args: [...args, ...options.args],
    files: text === undefined ? {} : { [PROMPT_FILE]: text },
    preface: typed && preface ? preface : undefined,
    tookPrompt: !typed,
  };
}

const YES_OR_NO = /\by(es)?\s*\/\s*no?\b|\(y\)es.*\(n\)o/i;

/** Answers the two forms that need no knowledge of the CLI: a numbered menu, and a line that offers y/n. */
async function answerByPattern(_ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void> {
  const { menu, view } = await keyboard.readScreen();
  const allow = reply.kind === 'allow';
  if (menu)
    return keyboard.choose(
      allow ? /^(yes|allow|approve)\b(?!.*(always|again|session|all\b))/i : /^(no|deny|reject)\b/i,
    );
  if (!YES_OR_NO.test(lastLine(view.lines.join('\n'))))
    throw answerNotTaken('the screen shows neither a menu nor a y/n choice');
  return keyboard.press(`${allow ? 'y' : 'n'}${keys.enter}`);
}
