// Replays labelled recordings, and prints how the detector and the usual guess do: `npm run score -- [FOLDER]`.
import { register } from 'tsx/esm/api';

register();
const { byStillness, castFile, labelsIn, median, recordings, replayed, score } =
  await import('../test/agents/scoring.ts');

const folder = process.argv[2] ?? recordings;
const detector = [];
const stillness = [];
for (const [name, labels] of Object.entries(labelsIn(folder))) {
  const file = castFile(folder, name);
  const result = score(await replayed(name.split('-')[0], file), labels);
  for (const fault of ['missed', 'falselyIdle', 'flashes'])
    for (const range of result[fault]) console.log(`${name}: ${fault} ${range.join(' ')}`);
  detector.push(result);
  stillness.push(score(byStillness(file), labels));
}

function summary(results) {
  const all = (field) => results.flatMap((result) => result[field]);
  const ranges = all('ranges').reduce((sum, count) => sum + count);
  return {
    recordings: results.length,
    'ranges recognised': `${ranges - all('missed').length} of ${ranges}`,
    'falsely idle': all('falselyIdle').length,
    flashes: all('flashes').length,
    finishes: all('delays').length,
    'median ms': Math.round(1000 * median(all('delays'))),
    'worst ms': Math.round(1000 * Math.max(...all('delays'))),
  };
}

console.table({ Drover: summary(detector), 'still for 2 s': summary(stillness) });
