import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Score } from '../../contract/run'
import type { Engine } from '../../contract/workers/trainer'
import { TokenFile } from '../../datasets/token-file'
import { readAdapter } from '../../models/adapter-file'
import { Lora } from '../../models/lora'
import { openModel } from '../open-model'
import { score } from '../scoring'

export async function evaluate(
  { engine, tokens, adapter }: { engine: Engine; tokens: string; adapter: string | null },
  { signal, report }: CallContext<Progress>,
): Promise<Score> {
  using data = TokenFile.open(tokens)
  using model = await openModel(engine)
  using lora = adapter === null ? undefined : new Lora(model.device, await readAdapter(adapter, model))
  const onRows = (done: number, total: number) => report({ label: 'Scoring', done, total, unit: 'rows' })
  return await score(model, data, { lora, signal, onRows })
}
