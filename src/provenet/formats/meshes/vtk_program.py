"""`python vtk_program.py MESH ARRAYS.npz`: read a file with VTK, in a process that a damaged file may crash."""

import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def main(path: str, arrays: str) -> None:
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow
    from vtkmodules.vtkCommonDataModel import vtkCellTypeUtilities
    from vtkmodules.vtkFiltersCore import vtkAppendFilter
    from vtkmodules.vtkIOLegacy import vtkDataSetReader
    from vtkmodules.vtkIOXML import vtkXMLGenericDataObjectReader

    vtkOutputWindow.SetInstance(log := vtkStringOutputWindow())
    legacy = path.lower().endswith(".vtk")
    reader = vtkDataSetReader() if legacy else vtkXMLGenericDataObjectReader()
    for kind in ("Scalars", "Vectors", "Normals", "Tensors", "ColorScalars", "TCoords", "Fields") if legacy else ():
        getattr(reader, f"ReadAll{kind}On")()
    reader.SetFileName(path)
    reader.Update()
    # A reader logs what is wrong, after a line that names its own source file, and returns what it has got.
    if log.GetOutput():
        print(re.sub(r"^vtk\w+ \(\w+\): ", "", str(log.GetOutput()).splitlines()[1]))
        sys.exit(1)
    unstructured = vtkAppendFilter()
    unstructured.SetOutputPointsPrecision(vtkAppendFilter.DOUBLE_PRECISION)
    unstructured.SetInputData(reader.GetOutput())
    unstructured.Update()
    grid, cells = unstructured.GetOutput(), unstructured.GetOutput().GetCells()
    found = {"points": grid.GetPoints().GetData(), "types": grid.GetCellTypes()}
    found |= {"offsets": cells.GetOffsetsArray(), "nodes": cells.GetConnectivityArray()}
    for place, data in (("node", grid.GetPointData()), ("cell", grid.GetCellData())):
        found |= {f"{place}:{data.GetArrayName(k)}": data.GetAbstractArray(k) for k in range(data.GetNumberOfArrays())}
    saved: dict[str, Any] = {key: _values(array) for key, array in found.items()}
    kinds, saved["types"] = np.unique(saved["types"], return_inverse=True)
    classes = [vtkCellTypeUtilities.GetClassNameFromTypeId(int(kind)) for kind in kinds]
    np.savez(arrays, classes=classes, **saved)


def _values(array: Any) -> NDArray[Any]:
    from vtkmodules.vtkCommonCore import vtkDoubleArray

    if not array.IsNumeric():
        return np.array("text")
    copy = vtkDoubleArray()
    copy.DeepCopy(array)
    return np.array(memoryview(copy))


if __name__ == "__main__":
    main(*sys.argv[1:])
