"""Slicer's own slice and 3D views, drawn offscreen."""

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import vtk_to_numpy


class View:
    def __init__(self, node, factory, managers, size, under=None):
        self.renderer, self.window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        if under:
            self.renderer.AddViewProp(under)
        self.window.OffScreenRenderingOn()
        self.window.SetMultiSamples(0)
        self.window.SetSize(*size)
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
    def __init__(self, volume, orientation, size=(500, 600)):
        self.logic = slicer.app.attached(slicer.vtkMRMLSliceLogic())
        slicer.app.applicationLogic().GetSliceLogics().AddItem(self.logic)
        self.node = self.logic.AddSliceNode("Red")
        self.node.SetOrientation(orientation)
        self.logic.ResizeSliceNode(*size)
        self.logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume.GetID())
        self.logic.FitSliceToAll()
        image, mapper = vtk.vtkActor2D(), vtk.vtkImageMapper()
        mapper.SetInputConnection(self.logic.GetImageDataConnection())
        mapper.SetColorLevel(127.5)
        mapper.SetColorWindow(255)
        image.SetMapper(mapper)
        image.GetProperty().SetDisplayLocationToBackground()
        managers = ("SegmentationsDisplayableManager2D", "ModelSliceDisplayableManager", "MarkupsDisplayableManager")
        super().__init__(
            self.node, slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), managers, size, image
        )
        self.style = slicer.vtkMRMLSliceViewInteractorStyle()
        self.style.SetSliceLogic(self.logic)
        self.style.SetDisplayableManagers(self.managers)
        self.interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self.interactor.Initialize()
        self.style.SetInteractor(self.interactor)
        self.node.Modified()

    def click(self, world):
        self.window.Render()
        x, y, _, _ = np.linalg.solve(slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS()), [*world, 1])
        self.interactor.SetEventPosition(round(x), round(y))
        for event in ("MouseMoveEvent", "LeftButtonPressEvent", "LeftButtonReleaseEvent"):
            self.interactor.InvokeEvent(event)


class ThreeDView(View):
    def __init__(self, towards=(1, 0, 0), size=(500, 600)):
        self.logic = slicer.app.attached(slicer.vtkMRMLViewLogic())
        node = self.logic.AddViewNode("1")
        node.SetBoxVisible(False)
        node.SetAxisLabelsVisible(False)
        managers = (
            "CameraDisplayableManager",
            "ViewDisplayableManager",
            "ModelDisplayableManager",
            "SegmentationsDisplayableManager3D",
        )
        super().__init__(node, slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance(), managers, size)
        camera = self.renderer.GetActiveCamera()
        camera.SetFocalPoint(0, 0, 0)
        camera.SetPosition(*np.multiply(towards, -500))
        camera.SetViewUp(0, 0, 1)
        self.renderer.ResetCamera()
