import type { Command } from 'commander';
import { oneLine } from '../../base/text';
import { allOption, foldersFor, jsonOption, textFrom, type JsonOption } from '../arguments';
import { tellIfStalled, withApi } from '../engine';
import { unlessInterrupted } from '../exit';
import { print, printJson, tell } from '../output';
import { questionText } from '../wording';

const questions = (options: JsonOption & { all?: boolean }) =>
  withApi(async (api) => {
    const open = await api.questions({ folders: foldersFor(options) });
    if (options.json) return printJson(open);
    if (open.length === 0) tell('Nothing is waiting for an answer.');
    for (const question of open) {
      const { title, kind, task } = question;
      print([oneLine(title), 'bold'], [` (${kind}, task ${task})`, 'dim'], `\n${questionText(question)}\n`);
    }
  });

async function answer(id: string, words: string[]): Promise<void> {
  const text = await unlessInterrupted(textFrom(words));
  await withApi(async (api) => {
    const open = await api.questions();
    const asked = open.find((question) => question.id.startsWith(id) || question.task.startsWith(id));
    const isWordAPart = words.length > 1 && words.length === asked?.parts.length;
    await api.answer({ question: id, answer: isWordAPart ? words.join('\n') : text });
    if (!asked) return;
    tell(`Answered "${oneLine(asked.title)}".`);
    await tellIfStalled(api, [await api.get({ task: asked.task })]);
  });
}

export function addQuestionCommands(program: Command): void {
  program
    .command('questions')
    .description('list the questions, permissions and plans that wait for you')
    .addOption(allOption())
    .addOption(jsonOption())
    .action(questions);

  program
    .command('answer')
    .description('answer a question, by label or in your own words')
    .argument('<id>', "the question's id, or its task's")
    .argument('<text...>', 'the answer, or - for standard input; for a question in parts, an argument for each')
    .action(answer);
}
