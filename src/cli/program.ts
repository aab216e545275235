import { Command } from 'commander';
import { VERSION } from '../api/protocol';
import { addCheckCommand } from './commands/check';
import { addConversationCommand, addWithdrawCommand } from './commands/conversation';
import { addCheckpointsCommand } from './commands/checkpoints';
import { addCleanUpCommands } from './commands/clean-up';
import { addCommentCommand } from './commands/comment';
import { addCompletionCommands } from './commands/completion';
import { addEditCommand } from './commands/edit';
import { addInspectCommands } from './commands/inspect';
import { addMachineCommands } from './commands/machine';
import { addMcpCommand } from './commands/mcp';
import { addOpinionCommands } from './commands/opinions';
import { addQuestionCommands } from './commands/questions';
import { addReviewCommands } from './commands/review';
import { addServeCommand } from './commands/serve';
import { addSessionCommands } from './commands/sessions';
import { addSetUpCommands } from './commands/set-up';
import { addStartCommands } from './commands/start';
import { addSteerCommands } from './commands/steer';
import { streams, write } from './output';

const GROUPS = {
  'Start work:': [addSetUpCommands, addStartCommands, addServeCommand, addMcpCommand],
  'See what is happening:': [addInspectCommands, addConversationCommand, addSessionCommands],
  'Answer and review:': [
    addQuestionCommands,
    addReviewCommands,
    addCommentCommand,
    addCheckpointsCommand,
    addCheckCommand,
    addOpinionCommands,
  ],
  'Steer a task:': [addSteerCommands, addWithdrawCommand, addEditCommand],
  'Several tasks at once:': [addCleanUpCommands],
  'The queue and this machine:': [addMachineCommands, addCompletionCommands],
};

const EXAMPLES = `
Examples:
  drover run tasks.drover.yaml --concurrency 2
  drover add "Fix the flaky login test" --check "npm test"
  drover answer k7 Allow
  drover diff k7 && drover land k7

State is kept in DROVER_HOME (default: ~/.drover).`;

export function createProgram(): Command {
  const program = new Command('drover')
    .description('Runs coding agents unattended, each in its own git worktree, and hands back checked branches.')
    .version(VERSION)
    .showHelpAfterError('Add --help to see what this command takes.')
    .addHelpText('after', EXAMPLES)
    .configureOutput({ writeOut: write, writeErr: (text) => write(text, streams.stderr) })
    .exitOverride();
  for (const [heading, adders] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  program.helpCommand('help [command]', 'show what a command takes');
  return program;
}
