/** Lets a long job run in parts. What each part finds is kept in the job's home, so no part is done twice. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { commandIn } from './command.js'

export function readRows(path) {
  const lines = readFileSync(path, 'utf8').trimEnd().split('\n')
  return lines.map((line) => JSON.parse(line))
}

/** The parts that `--part` names, or else all of them. */
export function chosenParts(all, named = all) {
  const unknown = named.find((part) => !all.includes(part))
  if (unknown) throw new Error(`There is no part "${unknown}". The parts are: ${all.join(', ')}.`)
  return named
}

export function openParts({ home: given, kernels }) {
  const home = resolve(given)
  const folder = join(home, 'bench')
  const recordFile = join(folder, 'parts.json')
  mkdirSync(folder, { recursive: true })
  const whetstone = commandIn(home)
  const readRecord = () => (existsSync(recordFile) ? JSON.parse(readFileSync(recordFile, 'utf8')) : {})

  /** Returns the result of `work`, which is done only if nothing is kept for these `inputs`. */
  async function once(inputs, work) {
    const key = JSON.stringify(inputs)
    if (key in readRecord()) return readRecord()[key]
    const result = await work()
    writeFileSync(recordFile, JSON.stringify({ ...readRecord(), [key]: result }, null, 2))
    return result
  }

  /** `changes` are further settings, each as KEY=VALUE. The result gains `minutes`, the time of the whole command. */
  function train(fields, changes = []) {
    const own = Object.entries({ ...fields, device: 'cpu', kernels }).map(
      ([key, value]) => `${key}=${JSON.stringify(value)}`,
    )
    const settings = [...own, ...changes]
    return once(['train', ...settings], () => {
      console.log(`Training: ${settings.join(' ')}`)
      const start = performance.now()
      const result = whetstone('train', ...settings.flatMap((setting) => ['--set', setting]))
      return { ...result, minutes: (performance.now() - start) / 60_000 }
    })
  }

  const pathOf = (name) => join(folder, `${name}.jsonl`)
  function writeRows(name, rows) {
    writeFileSync(pathOf(name), rows.map((row) => `${JSON.stringify(row)}\n`).join(''))
    return pathOf(name)
  }

  return { home, whetstone, once, train, pathOf, writeRows }
}
