import type { Model } from '../../../contract/model'
import type { Recipe } from '../../../contract/recipe'
import type { DataSummary } from '../../../contract/run'
import type { StoredTask } from '../../../store/tasks'

export interface Prepared {
  recipe: Recipe
  model: Pick<Model, 'id' | 'name' | 'sha256'>
  data: DataSummary
  warnings: string[]
  peak_mb: number | null
  /** An agent has these in place of token files. */
  tasks?: StoredTask[]
}
