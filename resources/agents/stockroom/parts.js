/** The fictional inventory of the example MCP server. */
import { createHash } from 'node:crypto'

const materials =
  'brass steel copper nylon rubber oak zinc iron bronze glass plastic chrome silver pine maple leather cork nickel tin bamboo'
const things =
  'hinge bolt washer bracket spring valve handle clamp hook pin screw gasket wheel knob latch pipe plate rod ring gear chain plug rivet nozzle pulley'

/**
 * Hashes `words` to an integer from `low` to `high`, so that the inventory is the same on every start.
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
