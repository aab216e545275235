import * as z from 'zod';
import { lastLine, parseJson } from '../../base/text';
import type { Cli, OneShotMode } from '../cli';
import { answerOnScreen } from './answers';
import { answerHook, readHook } from './hooks';
import { inheritedVariables, launch, refusals } from './launch';
import { look } from './screen';
import { transcriptReader } from './transcript';
import { typing } from './typing';

const resultSchema = z.object({
  is_error: z.boolean(),
  result: z.string().default(''),
  structured_output: z.unknown().optional(),
});

const oneShot: OneShotMode = {
  invoke: ({ prompt, schema, model }) => ({
    args: [
      ...['--print', '--output-format=json', `--json-schema=${JSON.stringify(schema)}`],
      ...['--tools', '', '--strict-mcp-config', '--disable-slash-commands', '--no-session-persistence'],
      ...['--permission-mode=dontAsk', `--settings=${JSON.stringify({ disableAllHooks: true })}`],
      ...(model ? [`--model=${model}`] : []),
    ],
    env: inheritedVariables,
    stdin: prompt,
  }),
  answer({ stdout, stderr }) {
    const result = resultSchema.safeParse(parseJson(stdout)).data;
    // An API error has the subtype "success" and can exit with 0.
    if (!result || result.is_error) throw new Error(result?.result ?? (lastLine(stderr) || 'it printed no result'));
    return result.structured_output ?? parseJson(result.result);
  },
};

export const claude: Cli = {
  title: 'Claude Code',
  program: 'claude',
  install: 'npm install -g @anthropic-ai/claude-code',
  testedVersion: '2.1.358',
  can: { resume: true, reportCost: true, countTokens: true },
  models: ['haiku', 'sonnet', 'opus'],
  initFiles: ['CLAUDE.md'],
  keyVariables: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'],
  accountVariables: [
    'CLAUDE_CONFIG_DIR',
    'CLAUDE_CODE_OAUTH_TOKEN',
    'ANTHROPIC_BASE_URL',
    'CLAUDE_CODE_USE_BEDROCK',
    'CLAUDE_CODE_USE_VERTEX',
  ],
  refusals,
  launch,
  look,
  hooks: { read: readHook, answer: answerHook },
  records: transcriptReader,
  typing,
  answerOnScreen,
  oneShot,
};
