// Records the pinned CLIs against the scripted model, and labels what each was doing. See `npm run record -- --help`.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { InvalidArgumentError, Option, program } from 'commander';
import { register } from 'tsx/esm/api';

register();
const { builtIn } = await import('../src/agents/registry.ts');
const { scenes } = await import('./record/scenes.js');
const { Take } = await import('./record/take.js');

function size(text) {
  const [, cols, rows] = /^(\d{2,3})x(\d{2,3})$/.exec(text) ?? [];
  if (!cols) throw new InvalidArgumentError('Give columns and rows, such as 80x24.');
  return { cols: Number(cols), rows: Number(rows) };
}

const among = (flags, description, choices) =>
  new Option(flags, description).choices(Object.keys(choices)).default(Object.keys(choices), 'all');

const options = program
  .name('npm run record --')
  .description('Records AGENT-SCENE-SIZE.cast.gz for each agent and scene, and adds its labels to labels.json.')
  .addOption(among('--agent <names...>', 'the CLIs to record', builtIn))
  .addOption(among('--scene <names...>', 'what to have them do', scenes))
  .addOption(new Option('--size <size>', "the terminal's size").argParser(size).default(size('120x40'), '120x40'))
  .option('--out <folder>', 'where to write', fileURLToPath(new URL('../test/fixtures/recordings', import.meta.url)))
  .parse()
  .opts();

function save(name, { cast, labels }) {
  const path = join(options.out, 'labels.json');
  const all = { ...(existsSync(path) && JSON.parse(readFileSync(path, 'utf8'))), [name]: labels };
  const lines = Object.keys(all)
    .sort()
    .map((key) => `  ${JSON.stringify(key)}: ${JSON.stringify(all[key])}`);
  mkdirSync(options.out, { recursive: true });
  writeFileSync(join(options.out, `${name}.gz`), gzipSync(cast, { level: 9 }));
  writeFileSync(path, `{\n${lines.join(',\n')}\n}\n`);
}

for (const agent of options.agent) {
  for (const scene of options.scene) {
    const name = `${agent}-${scene}-${options.size.cols}x${options.size.rows}.cast`;
    const take = await Take.start(agent, { ...scenes[scene], size: options.size });
    try {
      await scenes[scene].play(take);
      const recording = take.recording();
      save(name, recording);
      console.log(`${name}: ${recording.labels.map(([, , activity]) => activity).join(', ')}`);
    } catch (error) {
      console.error(`${name} failed: ${error.message}\n${take.screen}`);
      process.exitCode = 1;
    } finally {
      await take.end();
    }
  }
}
