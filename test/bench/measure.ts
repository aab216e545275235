import { startDrover } from '../support/engine';

export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];

export const median = (values) => quantile(values, 0.5);

/** Runs each contender in turn, `times` over, so that a slow minute hits them all. Gives each one's samples. */
export async function inTurns(times, ...contenders) {
  const samples = contenders.map(() => []);
  for (let round = 0; round < times; round++)
    for (const [index, contender] of contenders.entries()) samples[index].push(await contender(round));
  return samples;
}

export async function timed(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** The time at which the first event that passes `test` reaches this client. */
export const nextEvent = (api, test): Promise<number> =>
  new Promise((resolve) => {
    const subscription = api.subscribe((event) => {
      if (!test(event)) return;
      resolve(performance.now());
      subscription.dispose();
    });
  });

export async function withDrover(options, work) {
  const drover = await startDrover(options);
  try {
    return await work(drover);
  } finally {
    await drover.dispose();
  }
}
