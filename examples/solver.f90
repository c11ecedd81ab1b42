! Scopes in Fortran, through the C functions of <gpuscope/gpuscope.h>. Copy the module into your
! program. With nvfortran -acc the loops are kernels; without, only the host is timed.
!
!     gfortran solver.f90 -lgpuscope -o solver && GPUSCOPE=1 ./solver
module gpuscope
   use, intrinsic :: iso_c_binding, only: c_char, c_double, c_null_char
   implicit none
   private
   public :: gpuscope_push, gpuscope_pop, gpuscope_declare_work
   public :: gpuscope_pause, gpuscope_resume, gpuscope_reset, gpuscope_finish

   interface
      subroutine push_c_string(name) bind(c, name="gpuscope_push")
         import :: c_char
         character(kind=c_char), intent(in) :: name(*)
      end subroutine push_c_string

      subroutine gpuscope_pop() bind(c)
      end subroutine gpuscope_pop

      subroutine gpuscope_declare_work(bytes, flops) bind(c)
         import :: c_double
         real(c_double), value :: bytes, flops
      end subroutine gpuscope_declare_work

      subroutine gpuscope_pause() bind(c)
      end subroutine gpuscope_pause

      subroutine gpuscope_resume() bind(c)
      end subroutine gpuscope_resume

      subroutine gpuscope_reset() bind(c)
      end subroutine gpuscope_reset

      subroutine gpuscope_finish() bind(c)
      end subroutine gpuscope_finish
   end interface

contains

   ! Fortran pads a string with spaces, and C ends one with a null.
   subroutine gpuscope_push(name)
      character(len=*), intent(in) :: name
      call push_c_string(trim(name)//c_null_char)
   end subroutine gpuscope_push

end module gpuscope

program solver
   use, intrinsic :: iso_c_binding, only: c_double
   use gpuscope, only: gpuscope_push, gpuscope_pop, gpuscope_declare_work
   implicit none
   integer, parameter :: cells = 10000, steps = 100
   real(c_double), allocatable :: heat(:), smoothed(:)
   integer :: step

   call gpuscope_push("set up")
   allocate (heat(cells), smoothed(cells), source=0.0_c_double)
   heat(cells/2) = 1
   call gpuscope_pop()

   call gpuscope_push("solve")
   !$acc data copy(heat) copyin(smoothed)
   do step = 1, steps
      call gpuscope_push("step")
      call smooth(heat, smoothed)
      call smooth(smoothed, heat)
      call gpuscope_pop()
   end do
   !$acc end data
   call gpuscope_pop()

   print "(a, f6.4)", "peak ", maxval(heat)

contains

   subroutine smooth(from, to)
      real(c_double), intent(in) :: from(cells)
      real(c_double), intent(inout) :: to(cells)
      integer :: i

      call gpuscope_push("smooth")
      call gpuscope_declare_work(bytes=16.0_c_double*cells, flops=3.0_c_double*cells)
      !$acc parallel loop present(from, to)
      do i = 2, cells - 1
         to(i) = (from(i - 1) + from(i) + from(i + 1))/3
      end do
      call gpuscope_pop()
   end subroutine smooth

end program solver
