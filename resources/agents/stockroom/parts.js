/** The made-up parts of the example server. */
import { createHash } from 'node:crypto'

const materials =
  'brass steel copper nylon rubber oak zinc iron bronze glass plastic chrome silver pine maple leather cork nickel tin bamboo'
const things =
  'hinge bolt washer bracket spring valve handle clamp hook pin screw gasket wheel knob latch pipe plate rod ring gear chain plug rivet nozzle pulley'

/**
 * The same number for the same words, from `low` to `high`.
 * @param {string} words
 * @param {number} low
 * @param {number} high
 */
export function pick(words, low, high) {
  return low + (createHash('sha256').update(words).digest().readUInt32LE() % (high - low + 1))
}

export const parts = materials
  .split(' ')
  .flatMap((material) => things.split(' ').map((thing) => `${material} ${thing}`))
  .map((name, index) => ({
    name,
    code: `${'KMRTVX'[pick(`letter ${name}`, 0, 5)]}${100 + ((index * 337) % 900)}`,
    stock: pick(`stock ${name}`, 2, 99),
    price: pick(`price ${name}`, 2, 99),
  }))
