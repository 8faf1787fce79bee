import { Upload } from 'lucide-react'
import { useEffect, useState } from 'react'
import { type Dropped, fromDrop, isPicture } from '../../api/dropped'
import { queryClient, runQuery } from '../../api/queries'
import { links, navigate, route } from '../../api/route'
import { useStore } from '../../api/store'
import { Empty } from '../../components/Page'
import { viewOf } from '../../components/run-kinds'
import { attachToMessage } from '../chat/message-draft'
import { addModelFiles } from '../models/adding'
import { predictingOf } from '../predict/predicting'
import { draft, updateDraft } from '../wizard/draft'
import { importDropped } from '../wizard/import-data'

/** The run that a dropped file is for, if its results or its Use tab are on screen and it has a model to predict with. */
function predictingRun(): string | undefined {
  const [screen, id = '', tab = ''] = route.get()
  const run = screen === 'runs' && ['results', 'use'].includes(tab) && queryClient.getQueryData(runQuery(id).queryKey)
  return run && run.checkpoint !== null && viewOf(run.recipe).tabs.includes('use') ? id : undefined
}

/**
 * Adds GGUF files as models, and gives pictures to a message that is being written. Anything else is predicted by the
 * run on screen, or else goes to the wizard.
 */
function take(items: Dropped[]): void {
  if (items.length === 0) return
  const files = items.map(({ file }) => file)
  const attach = attachToMessage.get()
  if (attach && items.every(isPicture)) return attach(files)
  const models = files.filter(({ name }) => /\.gguf$/i.test(name))
  const data = items.filter(({ file }) => !models.includes(file))
  const run = predictingRun()
  if (run && models.length === 0) {
    predictingOf(run).takeDropped(data)
    return navigate(links.run(run, 'use'))
  }
  // Someone who is part of the way through the wizard means to train this model, and stays there.
  const { step, dataset } = draft.get()
  const isChoosingModel = [undefined, 'new'].includes(route.get()[0]) && (step === 'model' || dataset !== null)
  if (isChoosingModel && data.length === 0) updateDraft({ step: 'model' })
  if (models.length > 0) addModelFiles(models, ({ id }) => updateDraft({ model: id }))
  if (data.length > 0) importDropped(data)
  navigate(data.length > 0 || isChoosingModel ? links.wizard : links.models)
}

/** Takes files that are dropped anywhere on the window. By default the browser would navigate to the file. */
export function DropTarget() {
  // `dragenter` and `dragleave` fire for every element that the pointer crosses, so count them: a drag is over the
  // window while the count is positive.
  const [depth, setDepth] = useState(0)
  const isWriting = useStore(attachToMessage) !== null

  useEffect(() => {
    const controller = new AbortController()
    const on = (type: 'dragenter' | 'dragover' | 'dragleave' | 'drop', act?: (transfer: DataTransfer) => void) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes('Files')) return
        event.preventDefault()
        act?.(event.dataTransfer)
      }
      addEventListener(type, listener, { signal: controller.signal })
    }
    on('dragenter', () => setDepth((current) => current + 1))
    on('dragleave', () => setDepth((current) => Math.max(0, current - 1)))
    on('dragover')
    on('drop', (transfer) => {
      setDepth(0)
      take(fromDrop(transfer))
    })
    return () => controller.abort()
  }, [])

  if (depth === 0) return null
  const text = predictingRun()
    ? 'You get its rows back, each with the prediction of this run.'
    : isWriting
      ? 'A picture is added to your message. Any other file or folder goes to the wizard.'
      : 'You will see what it holds before anything is trained. A GGUF file is added to your models.'
  return (
    <div className="drop-target">
      <Empty icon={Upload} title="Drop to use this file or folder" text={text} />
    </div>
  )
}
