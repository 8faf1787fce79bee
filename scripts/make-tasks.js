/** Writes the tasks in resources/agents that come from templates. */
import { writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { parts, pick } from '../resources/agents/stockroom/parts.js'

/** @param {string} stem @param {Record<string, object[]>} files By the end of each name. */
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

const questions = {
  stock: [
    'How many of # are left?',
    'Are we running low on #?',
    'Count # for me.',
    'For #, what is the quantity on hand?',
  ],
  price: [
    'What does # cost?',
    'How much do we charge for #?',
    'A customer wants #. What will they pay?',
    'For #, what goes on the bill?',
  ],
  shelf: ['Where is # kept?', 'I cannot find #.', 'Where do I put # back?', 'For #, which place should I look in?'],
  weight: ['How heavy is #?', 'How many grams is #?', 'Is # light enough to post?', 'For #, what do the scales say?'],
}
const plain = ['What is the @ of #?', 'For #, tell me the @.', 'Is # here? Check its @.', 'I need # and its @.']
const facts = /** @type {(keyof typeof questions)[]} */ (Object.keys(questions))

/** Every other task needs two dependent calls. @param {boolean} isPlain */
const stockroom = (isPlain) =>
  shuffled(parts).map((part, index) => {
    const fact = facts[(index >> 1) % facts.length] ?? 'stock'
    const byName = index % 2 === 1
    const question = isPlain
      ? (plain[(index >> 3) % plain.length] ?? '').replace('@', fact)
      : oneOf(`question ${part.name}`, questions[fact])
    const calls = [{ name: `get_${fact}`, arguments: { code: part.code } }]
    return {
      prompt: question.replace('#', byName ? `the ${part.name}` : part.code),
      calls: byName ? [{ name: 'find_part', arguments: { name: part.name } }, ...calls] : calls,
      answer: String(part[fact]),
    }
  })
// Each part is in one task, so no held-out name or code has been seen. The worked examples all name their tool.
write('stockroom/stockroom', {
  '': stockroom(false).slice(136),
  '-held-out': stockroom(false).slice(0, 100),
  '-worked': stockroom(true).slice(104, 136),
})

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

// Of each kind's variations, the simulator's own split trains on the first half and tests on the last quarter.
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
