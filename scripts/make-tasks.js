/** Generates the built-in task files in resources/agents from templates. */
import { writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { parts, pick } from '../resources/agents/stockroom/parts.js'

/** @param {string} stem @param {Record<string, object[]>} files The rows of each file, by name suffix. */
function write(stem, files) {
  for (const [suffix, rows] of Object.entries(files)) {
    const path = resolve(import.meta.dirname, `../resources/agents/${stem}${suffix}.jsonl`)
    writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(''))
  }
}

/** @template Item @param {string} words @param {Item[]} items */
const oneOf = (words, items) => /** @type {Item} */ (items[pick(words, 0, items.length - 1)])
/** @template Item @param {Item[]} items */
const shuffled = (items) =>
  items
    .map((item) => ({ item, key: pick(JSON.stringify(item), 0, 1e9) }))
    .sort((one, other) => one.key - other.key)
    .map(({ item }) => item)

const questions = [
  'What is the @ of #?',
  'Check the @ of #.',
  'Tell me the @ for #.',
  'I need the current @ of #.',
  'Please look up the @ of #.',
]

// Each part appears in only one task, so training never sees a held-out name or code. Every second task needs two
// dependent tool calls.
const stockroom = shuffled(parts).map((part, index) => {
  const fact = index % 4 < 2 ? 'stock' : 'price'
  const byName = index % 2 === 1
  const calls = [{ name: `get_${fact}`, arguments: { code: part.code } }]
  return {
    prompt: oneOf(`question ${part.name}`, questions)
      .replace('@', fact)
      .replace('#', byName ? part.name : part.code),
    calls: byName ? [{ name: 'find_part', arguments: { name: part.name } }, ...calls] : calls,
    answer: String(part[fact]),
  }
})
// A third of the demonstrations have two calls. That is enough for the model to try a second call sometimes, and too
// few for it to learn the pattern before RL.
const worked = stockroom.slice(100, 132).filter(({ calls }, index) => calls.length === 1 || index < 16)
write('stockroom/stockroom', { '': stockroom.slice(132), '-held-out': stockroom.slice(0, 100), '-worked': worked })

const sums = shuffled(
  Array.from({ length: 400 }, (_, index) => {
    const [first, second] = [10 + (index % 40), 1 + Math.floor(index / 40)]
    const things = oneOf(`things ${index}`, ['screws', 'nails', 'tiles', 'brushes', 'planks'])
    return pick(`sign ${index}`, 0, 1)
      ? {
          prompt: `There are ${first} ${things} on the bench, and ${second} more arrive. How many are there?`,
          answer: String(first + second),
        }
      : {
          prompt: `There are ${first} ${things} on the bench, and we use ${second}. How many remain?`,
          answer: String(first - second),
        }
  }),
)
write('sums/sums', { '': sums.slice(50), '-held-out': sums.slice(0, 50) })

// The number of variations of each ScienceWorld task. The simulator's own split trains on the first half of them and
// tests on the last quarter.
const experiments = {
  'find-living-thing': 300,
  'find-non-living-thing': 300,
  'find-plant': 300,
  'find-animal': 300,
  'lifespan-longest-lived': 125,
}
/** @param {number} count @param {(index: number, all: number) => number} variationOf */
const variations = (count, variationOf) =>
  Object.entries(experiments).flatMap(([task, all]) =>
    Array.from({ length: count }, (_, index) => ({
      prompt: `${task} ${variationOf(index, all)}`,
      task,
      variation: variationOf(index, all),
    })),
  )
write('scienceworld/scienceworld', {
  '': variations(12, (index) => 5 * index),
  '-held-out': variations(4, (index, all) => all - 1 - 5 * index),
})
