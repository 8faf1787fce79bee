import { cpSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { installedPath } from '../../src-main/formats/installation'

const STORED = installedPath('tests', 'fixtures', 'homes', 'version-3')
const runs: { run: string; name: string }[] = JSON.parse(readFileSync(`${STORED}.json`, 'utf8'))

/** The id of the stored home's run of a method. Each was stopped after a few steps, and has a checkpoint. */
export const storedRun = (method: string) => runs.find(({ name }) => name === method)!.run

/** Copies a home with a run of each method into `folder`, which is far quicker than training them. */
export function copyStoredHome(folder: string): string {
  cpSync(STORED, join(folder, 'home'), { recursive: true })
  return join(folder, 'home')
}
