import { existsSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { FileKey } from '../../contract/calls/runs'
import type { Recipe } from '../../contract/recipe'
import { disabledBy } from '../../contract/recipe-rules'
import { relocateShippedPath } from '../../formats/installation'

/** Lists the files that a stored recipe names and that have since been moved or deleted. */
export function missingFiles(recipe: Recipe): { key: FileKey; path: string }[] {
  return FileKey.options
    .filter((key) => !disabledBy(key, recipe))
    .flatMap((key) => [recipe[key] ?? []].flat().map((path) => ({ key, path })))
    .filter(({ path }) => isAbsolute(path) && !existsSync(relocateShippedPath(path)))
}
