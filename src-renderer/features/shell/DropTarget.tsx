import { Upload } from 'lucide-react'
import { useEffect, useState } from 'react'
import { links, navigate } from '../../api/route'
import { Empty } from '../../components/Page'
import { importFiles } from '../wizard/import-data'

/** Sends a file dropped anywhere on the window to the wizard. By default the browser would navigate to the file. */
export function DropTarget() {
  // `dragenter` and `dragleave` fire for every element that the pointer crosses, so count them: a drag is over the
  // window while the count is positive.
  const [depth, setDepth] = useState(0)

  useEffect(() => {
    const controller = new AbortController()
    const on = (type: 'dragenter' | 'dragover' | 'dragleave' | 'drop', act?: (files: FileList) => void) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes('Files')) return
        event.preventDefault()
        act?.(event.dataTransfer.files)
      }
      addEventListener(type, listener, { signal: controller.signal })
    }
    on('dragenter', () => setDepth((current) => current + 1))
    on('dragleave', () => setDepth((current) => Math.max(0, current - 1)))
    on('dragover')
    on('drop', (files) => {
      setDepth(0)
      importFiles([...files])
      navigate(links.wizard)
    })
    return () => controller.abort()
  }, [])

  if (depth === 0) return null
  return (
    <div className="drop-target">
      <Empty
        icon={Upload}
        title="Drop to use this file"
        text="You will see what it holds before anything is trained."
      />
    </div>
  )
}
