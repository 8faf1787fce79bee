import type { RunDetail } from '@contract/run'
import { Hourglass } from 'lucide-react'
import { Empty } from '../../components/Page'
import { writesReplies } from '../../components/run-kinds'
import { Predict } from '../predict/Predict'
import { Serve } from '../serve/Serve'

/** The ways to put a run's model to work. Each is a section of this tab. */
export function Use({ run }: { run: RunDetail }) {
  if (run.checkpoint === null) {
    return (
      <Empty
        icon={Hourglass}
        title="There is no model to use yet"
        text={`Once the run has saved a checkpoint, you can give it a file of new rows${writesReplies(run.recipe) ? ', or call it from your own programs' : ''}.`}
      />
    )
  }
  return (
    <div className="stack">
      <Predict run={run} />
      {writesReplies(run.recipe) && <Serve run={run} />}
    </div>
  )
}
