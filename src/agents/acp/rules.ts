import type { AcpSetup } from '../../core/session/acp';
import type { Profile } from '../../core/settings';
import type { AgentOptions, LaunchRequest } from '../../engine/ports/agents';
import type { Place } from '../../engine/ports/executor';
import type { Invocation, Product } from '../cli';
import type { Complaint } from '../trouble';

/** With `permissions: none` it is asked one thing, and should have no tools. */
export interface AcpStart extends Pick<LaunchRequest, 'cwd' | 'env' | 'folders'> {
  readonly options: Pick<AgentOptions, 'model' | 'allowTools' | 'denyTools'> & Pick<AcpSetup, 'permissions'>;
  /** The profile's own. The task's are added after the result. */
  readonly args: readonly string[];
}

type AcpLaunch = Pick<Invocation, 'args' | 'env'> &
  Pick<AcpSetup, 'model' | 'mode' | 'planMode' | 'retryPattern' | 'noticePrefix'>;

/** All that is particular to one agent that speaks ACP. */
export interface AcpRules extends Product {
  readonly can: Readonly<Record<'reportCost' | 'countTokens', boolean>>;
  /** Prompts that it takes as commands of its own. */
  readonly commands: Readonly<Partial<Record<'init' | 'compact', string>>>;
  /** The tokens in its answer to a prompt are those of the whole conversation, not of that prompt. */
  readonly totalsTokens?: boolean;
  refusals(options: AgentOptions): readonly string[];
  launch(start: AcpStart, place: Place): AcpLaunch | Promise<AcpLaunch>;
  /** The error that it passed off as its reply, given the last message of a turn and the last piece of that. */
  errorIn?(message: string, lastChunk: string): Complaint | undefined;
}

/** How the agents that were tried begin an error that they give as text. A reply that only speaks of one does not. */
const ERROR_TEXT =
  /^\W{0,3}(\w+ )?error(:| \(?\d{3}\b) ?\S|^\W{0,3}(40[1-3]|429|5\d\d)\W{1,3}(unauthori|payment|forbidden|too many|rate.?limit|internal|service|overloaded|invalid|incorrect)|^\W{0,3}(exceeded retry limit|unexpected status \d{3}|stream disconnected|you(['’]ve| have) (hit|reached|exceeded) your|(rate|usage) limit (reached|exceeded)|quota exceeded|too many requests|authentication (failed|required)|(invalid|incorrect) api key|not logged in)\b/i;
/** A longer message is an account of work, however it begins. */
const MAX_ERROR_TEXT = 1000;

/** Any other agent, known only by what its profile says. */
export function profileRules(name: string, { init }: Profile): AcpRules {
  return {
    title: name,
    program: name,
    can: { reportCost: false, countTokens: true },
    commands: { init },
    initFiles: [],
    keyVariables: [],
    accountVariables: [],
    refusals: ({ permissions, sandbox, executor, allowTools, denyTools }) =>
      [
        !['ask', 'edits'].includes(permissions) &&
          !(permissions === 'bypass' && (sandbox ?? executor)) &&
          `${name} has no "${permissions}" mode that Drover knows of. Use ask or edits${permissions === 'bypass' ? ', or run it in a sandbox or on an executor' : ''}.`,
        allowTools.length + denyTools.length > 0 &&
          `${name} cannot be given allowTools or denyTools: pass its own flags in args.`,
      ].filter((refusal) => refusal !== false),
    launch({ args, options: { model } }) {
      const uses = (arg = '') => arg.includes('{model}');
      if (!args.some(uses)) return { args, model };
      if (model !== undefined) return { args: args.map((arg) => arg.replaceAll('{model}', () => model)) };
      // An option goes along with the value that is missing.
      return {
        args: args.filter((arg, index) => !uses(arg) && !(arg.startsWith('-') && args[index + 1] === '{model}')),
      };
    },
    errorIn(message, lastChunk) {
      const text = [message, lastChunk].find((each) => each.length < MAX_ERROR_TEXT && ERROR_TEXT.test(each.trim()));
      return text === undefined ? undefined : { text: text.trim() };
    },
  };
}

/** Puts a profile's own patterns before the rules. */
export function withPatterns(rules: AcpRules, { limit, error }: Profile['patterns']): AcpRules {
  return {
    ...rules,
    errorIn(message, lastChunk) {
      const text = message.trim().split('\n').slice(-3).join('\n');
      const matches = (pattern: string | undefined) => pattern !== undefined && new RegExp(pattern, 'mu').test(text);
      if (matches(limit)) return { text, kind: 'limit' };
      return matches(error) ? { text } : rules.errorIn?.(message, lastChunk);
    },
  };
}

/** The refusals that the built-in agents have in common. `reserved` matches the args that Drover sets itself. */
export const usualRefusals = (title: string, { permissions, args }: AgentOptions, reserved: RegExp): string[] => [
  ...args
    .filter((arg) => reserved.test(arg))
    .map(
      (arg) => `${title} cannot be given ${arg} in args: Drover sets how it starts, and "permissions" what it may do.`,
    ),
  ...(permissions === 'auto'
    ? [`${title} has no review of its own for "permissions: auto". Use ask, edits, plan or bypass.`]
    : []),
];
