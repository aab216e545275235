import assert from 'node:assert/strict';
import { brokenUses, losses, missing, narrowings, shapeOf } from './compare';
import { readFixture } from './releases';

const { command, methods, files } = readFixture('0.1.0', 'surface.json');

function judges(compare, old, { additions, breaks }) {
  const faultsAfter = (change) => {
    const now = structuredClone(old);
    change(now);
    return compare(old, now);
  };
  for (const change of additions) assert.deepEqual(faultsAfter(change), [], String(change));
  for (const change of breaks) assert.notDeepEqual(faultsAfter(change), [], String(change));
}

describe('comparing with a release lets additions pass and finds breaks', () => {
  it('in values', () => {
    const old = { list: [{ count: 1 }], reason: null };
    judges(losses, old, {
      additions: [(now) => (now.list[0].more = 1)],
      breaks: [(now) => (now.list[0].count = 2), (now) => now.list.push({}), (now) => delete now.reason],
    });
  });

  it('in the shape of JSON', () => {
    judges((old, now) => missing(shapeOf(old), shapeOf(now)), [{ usage: { input: 1 } }], {
      additions: [([now]) => (now.usage = { input: 2, cached: 1 })],
      breaks: [([now]) => (now.usage = {}), ([now]) => (now.usage.input = '1')],
    });
  });

  it("in a method's argument", () => {
    judges(narrowings, methods.land, {
      additions: [
        ({ properties }) => (properties.check = { type: 'boolean' }),
        ({ properties }) => properties.strategy.enum.push('stack'),
        ({ properties }) => (properties.push = { anyOf: [{ type: 'string' }, properties.push] }),
        ({ properties }) => properties.message.maxLength++,
      ],
      breaks: [
        ({ properties }) => delete properties.push,
        ({ properties }) => properties.strategy.enum.pop(),
        ({ properties }) => (properties.withPredecessors.default = true),
        ({ properties }) => (properties.tasks.items.type = 'number'),
        ({ properties }) => (properties.tasks.maxItems = 5),
        ({ properties }) => properties.message.maxLength--,
        ({ required }) => required.push('message'),
      ],
    });
  });

  it('in the task file', () => {
    judges(narrowings, files.task, {
      additions: [({ definitions }) => (definitions.task.properties.cwd = { type: 'string' })],
      breaks: [
        ({ definitions }) => delete definitions.task.properties.title,
        ({ anyOf }) => anyOf[0].properties.check.anyOf[0].anyOf.pop(),
        ({ anyOf }) => anyOf.pop(),
      ],
    });
  });

  it('in commands', () => {
    judges(brokenUses, command, {
      additions: [
        ({ commands }) => (commands.init = commands.pause),
        ({ commands }) => (commands.land.flags['--no-check'] = { required: false }),
        ({ commands }) => (commands.add.arguments[0].required = false),
      ],
      breaks: [
        ({ commands }) => delete commands.config.commands.unset,
        ({ commands }) => delete commands.land.flags['--push'],
        ({ commands }) => delete commands.land.flags['--message'].short,
        ({ commands }) => commands.land.flags['--strategy'].choices.pop(),
        ({ commands }) => (commands.land.arguments[0].variadic = false),
        ({ commands }) => commands.show.arguments.push({ required: true }),
      ],
    });
  });
});
