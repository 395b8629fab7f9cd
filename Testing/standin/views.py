"""Slicer's own slice and 3D views, drawn offscreen."""

from functools import cache

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import vtk_to_numpy


class View:
    def __init__(self, node, factory, managers, under=None):
        self.renderer, self.window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        if under:
            self.renderer.AddViewProp(under)
        self.window.OffScreenRenderingOn()
        self.window.SetMultiSamples(0)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        for name in managers:
            if not factory.IsDisplayableManagerRegistered(f"vtkMRML{name}"):
                factory.RegisterDisplayableManager(f"vtkMRML{name}")
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(factory, self.renderer)
        self.managers.SetMRMLDisplayableNode(node)

    def pixels(self):
        self.window.Render()
        shot = vtk.vtkWindowToImageFilter()
        shot.SetInput(self.window)
        shot.ReadFrontBufferOff()
        shot.Update()
        values = vtk_to_numpy(shot.GetOutput().GetPointData().GetScalars())
        return np.array(values.reshape(*self.window.GetSize()[::-1], 3)[::-1])


class SliceView(View):
    def __init__(self):
        self.logic = slicer.app.attached(slicer.vtkMRMLSliceLogic())
        slicer.app.applicationLogic().GetSliceLogics().AddItem(self.logic)
        self.node = self.logic.AddSliceNode("Red")
        image, mapper = vtk.vtkActor2D(), vtk.vtkImageMapper()
        self._mapper = mapper
        mapper.SetColorLevel(127.5)
        mapper.SetColorWindow(255)
        image.SetMapper(mapper)
        image.GetProperty().SetDisplayLocationToBackground()
        managers = ("SegmentationsDisplayableManager2D", "ModelSliceDisplayableManager", "MarkupsDisplayableManager")
        super().__init__(self.node, slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), managers, image)
        self.style = slicer.vtkMRMLSliceViewInteractorStyle()
        self.style.SetSliceLogic(self.logic)
        self.style.SetDisplayableManagers(self.managers)
        self.interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self.interactor.Initialize()
        self.style.SetInteractor(self.interactor)

    def show(self, volume, orientation, size=(500, 600)):
        self.window.SetSize(*size)
        self.node.SetOrientation(orientation)
        self.logic.ResizeSliceNode(*size)
        self.logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume.GetID())
        self.logic.FitSliceToAll()
        self._mapper.SetInputConnection(self.logic.GetImageDataConnection())
        self.node.Modified()
        return self

    def click(self, world):
        self.window.Render()
        x, y, _, _ = np.linalg.solve(slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS()), [*world, 1])
        self.interactor.SetEventPosition(round(x), round(y))
        for event in ("MouseMoveEvent", "LeftButtonPressEvent", "LeftButtonReleaseEvent"):
            self.interactor.InvokeEvent(event)


class ThreeDView(View):
    def __init__(self):
        self.logic = slicer.app.attached(slicer.vtkMRMLViewLogic())
        node = self.logic.AddViewNode("1")
        self.node = node
        managers = (
            "CameraDisplayableManager",
            "ViewDisplayableManager",
            "ModelDisplayableManager",
            "SegmentationsDisplayableManager3D",
        )
        super().__init__(node, slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance(), managers)

    def show(self, towards=(1, 0, 0), size=(500, 600)):
        self.window.SetSize(*size)
        self.node.SetBoxVisible(False)
        self.node.SetAxisLabelsVisible(False)
        camera = self.renderer.GetActiveCamera()
        camera.SetFocalPoint(0, 0, 0)
        camera.SetPosition(*np.multiply(towards, -500))
        camera.SetViewUp(0, 0, 1)
        self.renderer.ResetCamera()
        return self


# A scene has one node for each view, which outlives its closing.
slice_view, three_d_view = cache(SliceView), cache(ThreeDView)
